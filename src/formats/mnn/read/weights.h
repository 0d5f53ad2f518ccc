// The weights of a .mnn file as constants: those of Const ops, and those that other ops keep in their own tables.
#pragma once

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/format.h"
#include "schema/mnn_generated.h"

namespace ferry::mnn {

void findPayloads(PayloadSurvey& survey);

class Weights {
 public:
  Weights(const ModelFile& file, const FlatbufferFile& buffer) : file_(file), buffer_(buffer) {}

  Constant of(const fb::Blob& blob) const;
  // In the order in which the op would take them as operands. Their names are only endings, such as "bias".
  std::vector<ListedTensor> embeddedIn(const fb::Op& op) const;

 private:
  using Place = flatbuffers::Vector<int64_t>;

  // One of the arrays that lie end to end in the weights file.
  SourcePtr outside(const Place& place, size_t index) const;
  std::vector<ListedTensor> ofConvolution(const fb::Op& op, const fb::Convolution& layer) const;
  std::vector<ListedTensor> scaleAndBias(const flatbuffers::Vector<float>* scale,
                                         const flatbuffers::Vector<float>* bias, const Place* place) const;

  const ModelFile& file_;
  const FlatbufferFile& buffer_;
};

}  // namespace ferry::mnn
