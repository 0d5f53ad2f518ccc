// Layers that turn numbers into the indices of categories, and those into vectors.
#include <algorithm>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/formulas/lookup.h"
#include "ops/indexing.h"

namespace ferry::keras {
namespace {

Expr encoded(const Reading& n, Expr indices, const Dim& depth) {
  enum Mode : uint8_t { Integers, OneOfMany, Several, Counts };
  n.refuseFlags({"sparse"});
  const Mode mode = n.choice<Mode>("output_mode", {"int", "one_hot", "multi_hot", "count"});
  if (mode == Integers) return indices;
  if (indices->rank() == 0) indices = indices.unsqueeze({0});
  const bool squeezes = !n.version.isAtLeast(3) || n.version.isAtLeast(3, 4);
  if (mode == OneOfMany && squeezes && indices->rank() > 1 && indices->dim(-1) == 1) indices = indices.squeeze({-1});
  if (indices->dtype() != DType::Int64) indices = indices.cast(DType::Int32);
  const Expr flags = indices.apply(OneHot{indices->rank(), depth}, {n.b.scalar(1), n.b.scalar(0)});
  if (mode == OneOfMany) return flags;
  return flags.reduce(mode == Counts ? Reduce::Sum : Reduce::Max, {indices->rank() > 1 ? 1 : 0}, false);
}

Expr categoryEncoding(const Reading& n) { return encoded(n, n.x(), n.extent("num_tokens")); }

Expr discretization(const Reading& n) {
  n.attributes.excuse("num_bins epsilon");
  if (!n.find("bin_boundaries")) unsupported("its boundaries were learnt; build it with them as bin_boundaries");
  NodeAttributes given;
  const std::vector<double> boundaries = n.reals("bin_boundaries");
  given.add("boundaries").reals = boundaries;
  const bool isWide = !n.version.isAtLeast(3) || n.layer.policy() == "int64";
  const Expr bins = n.tensorflow("Bucketize", n.floats(), {}, given);
  return encoded(n, isWide && n.layer.says("output_mode", "int") ? bins.cast(DType::Int64) : bins,
                 std::ssize(boundaries) + 1);
}

// The indices start with one for the mask token, then those for unknown tokens. A vocabulary may list these too.
Expr integerLookup(const Reading& n) {
  n.attributes.excuse("max_tokens vocabulary_dtype vocabulary_size has_input_vocabulary oov_token");
  n.refuseFlags({"invert"});
  n.choice<int>("oov_method", {"floormod"});
  const bool givesIndices = n.layer.says("output_mode", "int");
  const int64_t firstUnknown = givesIndices && n.has("mask_token") ? 1 : 0;
  const int64_t unknownCount = n.perAxis("num_oov_indices", 1)[0];
  const int64_t firstKnown = firstUnknown + unknownCount;
  Ints tokens = n.hasWeight("vocabulary") ? n.storedWeight("vocabulary").ints() : n.ints("vocabulary");
  const int64_t specialToken = n.integer(firstUnknown > 0 ? "mask_token" : "oov_token", -1);
  if (std::ssize(tokens) > firstKnown && tokens[0] == specialToken)
    tokens.erase(tokens.begin(), tokens.begin() + firstKnown);
  const int64_t count = std::ssize(tokens);

  const Expr x = n.x()->dtype() == DType::Int64 ? n.x() : n.x().cast(DType::Int32);
  const Expr known = iota(n.b, count) + firstKnown;
  Expr indices =
      lookUp(x, Tensor::ofInts(x->dtype(), {count}, tokens), known, known.like(static_cast<double>(firstKnown - 1)));
  if (unknownCount > 1) {
    const Expr spread =
        n.tensorflow("FloorMod", x, {x.like(static_cast<double>(unknownCount))}).cast(DType::Int32) + firstUnknown;
    indices = indices.binary(Binary::Less, static_cast<double>(firstKnown)).select(spread, indices);
  }
  if (n.has("mask_token"))
    indices = x.binary(Binary::Equal, n.real("mask_token")).select(indices.like(givesIndices ? 0 : -1), indices);
  const Expr result = encoded(n, indices, n.flag("pad_to_max_tokens") ? n.extent("max_tokens") : firstKnown + count);
  return givesIndices || n.version.isAtLeast(3) ? result.cast(DType::Int64) : result;
}

constexpr WeightRow learntVocabulary[] = {{"vocabulary", [](const Layer& layer) { return !layer.find("vocabulary"); }}};

constexpr Row rows[] = {
    {"CategoryEncoding", categoryEncoding},
    {"Discretization", discretization},
    {.names = "IntegerLookup", .read = integerLookup, .weights = learntVocabulary},
};

}  // namespace

Rows categoryRows() { return rows; }

}  // namespace ferry::keras
