// A kernel that finds nothing to do hands its operand's memory on as its result. For the caller's buffer or the file's
// that ends badly: the memory is freed, or the result still points there when a later run does write it.
#include <algorithm>
#include <array>

#include "formats/mindspore/write/runtimes.h"

namespace ferry::mindspore {
namespace {

bool readsInput(const Call& call) { return isBorrowed(call.input()) && !call.input().constant(); }

// Dynamic sizes may all be 1.
bool mayKeepOrder(const Call& call) {
  return readsInput(call) &&
         keepsElementOrder(shapeOf(sizesOr(call.input().shape(), 1)), call.input(1).constant()->ints());
}

bool mayKeepAll(const Call& call) {
  const Term& result = call.output();
  return readsInput(call) && (!result.type.isRanked() ||
                              std::ranges::equal(call.input().shape(), result.shape(), std::not_fn(provablyDifferent)));
}

bool mayReduceOne(const Call& call) {
  return readsInput(call) && allEqual(permuted(sizesOr(call.input().shape(), 1), call.input(1).constant()->ints()), 1);
}

Terms onCopy(Speller& out, const Call& call) { return withFirst(out, call, copyOf(out, call.inputs[0])); }

bool meetsSubgraphs(const Call& end) { return withSubgraphs(end.input().value->graph()).size() > 1; }

Terms copiedEnd(Speller& out, const Call& end) { return {copyOf(out, end.inputs[0])}; }

constexpr std::string_view keepsBuffer = "keeps the caller's buffer after a run in which it did nothing";

constexpr auto quirks = std::to_array<Quirk>({
    {"Reshape Squeeze Unsqueeze", [](const Call& call) { return isBorrowed(call.input()); }, onCopy, "frees its input",
     ran},
    {"Transpose", mayKeepOrder, onCopy, keepsBuffer, ran},
    {"StridedSlice", mayKeepAll, onCopy, keepsBuffer, ran},
    {"ReduceFusion", mayReduceOne, onCopy, keepsBuffer, ran},
    {"ScatterNdUpdate TensorScatterAdd", nullptr, onCopy, "writes into its input, whoever else reads it", ran},
    {"input", meetsSubgraphs, copiedEnd, "frees it on entering a subgraph", ran},
});

}  // namespace

const Runtime memorySharing{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
