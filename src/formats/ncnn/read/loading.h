// A .bin has no index: each layer takes its arrays in turn, in sizes that follow from its parameters.
#pragma once

#include "formats/import/node_context.h"

namespace ferry::ncnn {

struct Array {
  std::string_view name;
  Constant constant;
};

class Loading : public NodeContext {
 public:
  // Takes arrays from `offset` on, and moves it past them.
  Loading(const NodeContext& layer, const SourcePtr& file, uint64_t& offset)
      : NodeContext(layer), file_(file), offset_(offset) {}

  // A layer's main weights, whose first word says how they are stored.
  void tagged(std::string_view name, const Ints& shape);
  // Float32.
  void bare(std::string_view name, const Ints& shape);
  // Takes the multipliers that have turned an earlier array into int8, each for an equal share of its rows.
  void scalesOf(std::string_view name, int64_t count);

  // A parameter that must be positive.
  int64_t count(std::string_view name, std::optional<int64_t> fallback = {}) const;
  // The size of an array's remaining axis, which `weight_data_size` decides.
  int64_t remainingSize(const Ints& otherSizes) const;
  bool hasInt8Weights() const;

  std::vector<Array> arrays;

 private:
  Constant next(DType dtype, const Ints& shape);

  const SourcePtr& file_;
  uint64_t& offset_;
};

// The scale of symmetric int8, for the multiplier that turns real numbers into its codes.
double scaleFor(double multiplier);

}  // namespace ferry::ncnn
