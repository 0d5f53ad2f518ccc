// The learned weights of a net's layers.
#pragma once

#include <map>

#include "formats/caffe/net.h"

namespace ferry::caffe {

class Weights {
 public:
  explicit Weights(const Net& net);

  // For each layer in turn. Of several layers with one name, Caffe loads weights only into the first.
  std::vector<Message> takeBlobsOf(const Message& layer);

 private:
  const Net& net_;
  std::map<std::string, Message> trainedLayers_;
  std::map<std::string, Message> sharedBlobs_;
};

// Gives the tensor the blob's content.
void listWeights(const Message& blob, ListedTensor& tensor);

}  // namespace ferry::caffe
