#include "formats/caffe/weights.h"

#include <algorithm>

#include "base/error.h"

namespace ferry::caffe {
namespace {

// Old files pad it to four axes. Layers go by their parameters instead, so one that does not fit does no harm.
Ints shapeIn(const Message& blob, int64_t count) {
  const Ints shape = blob.has("num") ? Ints{blob.integer("num"), blob.integer("channels"), blob.integer("height"),
                                            blob.integer("width")}
                                     : blob.child("shape").ints("dim");
  int64_t left = count;
  for (const int64_t size : shape) left = size > 0 && left % size == 0 ? left / size : 0;
  return left == 1 && shape.size() <= maximumRank ? shape : Ints{count};
}

}  // namespace

Weights::Weights(const Net& net) : net_(net) {
  if (!net.trained) return;
  for (const Message& layer : net.trained->children(layersField(*net.trained))) {
    const Message holder = layer.has("layer") ? layer.child("layer") : layer;
    if (holder.has("blobs")) trainedLayers_.insert_or_assign(holder.text("name"), holder);
  }
}

// Layers that give their weights one name share them, and the .caffemodel need only have one of those layers.
std::vector<Message> Weights::takeBlobsOf(const Message& layer) {
  const auto trained = trainedLayers_.extract(layer.text("name"));
  std::vector<Message> blobs = (trained ? trained.mapped() : layer).children("blobs");
  std::vector<std::string> names = layer.texts("param");
  if (layersField(net_.structure) == "layer")
    std::ranges::transform(layer.children("param"), names.begin(),
                           [](const Message& each) { return each.text("name"); });
  for (size_t i = 0; i < names.size(); ++i)
    if (i < blobs.size() && !names[i].empty())
      sharedBlobs_.insert_or_assign(names[i], blobs[i]);
    else if (i == blobs.size() && sharedBlobs_.contains(names[i]))
      blobs.push_back(sharedBlobs_.at(names[i]));
  return blobs;
}

void listWeights(const Message& blob, ListedTensor& tensor) {
  const std::string_view field = blob.has("raw_data") ? "raw_data" : blob.has("double_data") ? "double_data" : "data";
  const std::string type = field == "data" ? "FLOAT" : blob.text("raw_data_type", "DOUBLE");
  if (type != "DOUBLE" && !type.starts_with("FLOAT")) unsupported("it has weights of the type ", type);
  const DType dtype = type == "FLOAT" ? DType::Float32 : type == "DOUBLE" ? DType::Float64 : DType::Float16;
  const SourcePtr bytes = blob.payload(field);
  const Ints shape = shapeIn(blob, static_cast<int64_t>(bytes->size() / byteSize(dtype)));
  tensor.constant = Constant(dtype, shape, bytes).converted(DType::Float32);
  if (dtype != DType::Float32) tensor.storedType = nameOf(dtype);
}

}  // namespace ferry::caffe
