#include "api/untyped_ends.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/expr.h"

namespace ferry {
namespace {

// Without a shape in the file, the source's first axis is the batch.
Shape withBatchFirst(const Shape& source, const std::optional<Type>& declared) {
  const int64_t rank = declared && declared->isRanked() ? declared->rank() : std::max<int64_t>(std::ssize(source), 2);
  if (std::ssize(source) != rank) return padded(source, rank);
  for (int64_t axis = 0; declared && declared->isRanked() && axis < rank; ++axis) {
    const Shape moved = permuted(source, movingAxis(rank, axis, 0));
    const auto fits = [&](int64_t other) { return !provablyDifferent(moved[other], declared->dim(other)); };
    if (std::ranges::all_of(sequence(1, rank), fits)) return moved;
  }
  return source;
}

Value* asInFile(Expr x, const Value* input, bool isReal) {
  if (x->isQuantized()) x = isReal ? x.apply(Dequantize()) : x.apply(Reinterpret{x->dtype()});
  return x.cast(input->dtype()).reshape(withBatchFirst(x->shape(), input->type()));
}

Value* asInSource(Expr y, const Type& type, bool isReal) {
  if (type.element.isQuantized() && !isReal) y = y.cast(type.dtype());
  if (!type.isRanked() || provablyDifferent(elementCount(y->shape()), elementCount(type.shape()))) return y;
  return y.reshape(type.shape());
}

}  // namespace

std::map<std::string, Ints> shapesWithBatch(const Signature& source, const Listing& converted) {
  std::map<std::string, Ints> shapes;
  for (size_t index = 0; index < std::min(converted.inputs.size(), source.inputNames.size()); ++index) {
    const ListedEnd& input = converted.inputs[index];
    const auto namesake = std::ranges::find(source.inputNames, input.name);
    const size_t place = namesake == source.inputNames.end() ? index : namesake - source.inputNames.begin();
    const Shape& shape = source.graph->inputs()[place]->shape();
    shapes[input.name] = sizesOr(withBatchFirst(shape, converted.tensors.at(input.tensor).declared), -1);
  }
  return shapes;
}

void takeTypesOfEnds(const Signature& source, Signature& converted, bool areReal) {
  auto typed = std::make_unique<Graph>();
  Builder b(*typed);
  Values arguments;
  for (const Value* input : source.graph->inputs()) {
    const Value* own = converted.graph->inputs()[arguments.size()];
    arguments.push_back(asInFile({b, typed->addInput(input->type(), input->name)}, own, areReal));
  }
  Values outputs = b.inlined(*converted.graph, arguments);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = asInSource({b, outputs[i]}, source.graph->outputs()[i]->type(), areReal);
  typed->setOutputs(outputs);
  converted.graph = std::move(typed);
}

}  // namespace ferry
