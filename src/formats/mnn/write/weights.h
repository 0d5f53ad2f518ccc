// The tables of a .mnn file that hold weights: a constant's, and those of the ops that have theirs embedded.
#pragma once

#include <map>

#include "base/plan.h"
#include "formats/encodings/flatbuffer/streamed_builder.h"
#include "formats/kit/flatbuffer_table.h"
#include "formats/mnn/write/compression.h"
#include "formats/mnn/write/spelling.h"

namespace ferry::mnn {

class WeightTables {
 public:
  // With `external`, large arrays are appended to that file instead.
  WeightTables(StreamedBuilder& out, const UnionWriter& tables, Plan* external)
      : out_(out), tables_(tables), external_(external) {}

  UnionWriter::Member constant(const Term& term);
  // For a convolution, or another call that has embedded operands.
  UnionWriter::Member parameterOf(const Call& call);

 private:
  // Ops that have the same weights, as the steps of an unrolled loop do, point to one copy.
  SourcePtr bytesOf(const Constant& weights);
  Encoded encoded(const Term& weights);
  // Null if the arrays stay in the model's file.
  flatbuffers::Offset<flatbuffers::Vector<int64_t>> storeOutside(const std::vector<SourcePtr>& arrays);
  flatbuffers::Offset<flatbuffers::Vector<float>> floats(const Term& term);
  flatbuffers::Offset<fb::Window> window(const Call& call);
  flatbuffers::Offset<fb::Convolution> convolution(const Call& call);
  flatbuffers::Offset<fb::Int8Parameters> int8Parameters(const Call& call);
  flatbuffers::Offset<fb::Convolution> depthwiseInt8(const Call& call);
  flatbuffers::Offset<fb::LayerNorm> layerNorm(const Call& call);

  StreamedBuilder& out_;
  const UnionWriter& tables_;
  Plan* external_;
  // By identity, which cannot be reused while the constant is kept.
  std::map<std::pair<const Source*, Ints>, std::pair<Constant, SourcePtr>> known_;
};

// What the file holds for a constant term.
Constant contentOf(const Term& term);

}  // namespace ferry::mnn
