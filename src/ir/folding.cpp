#include "ir/folding.h"

#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ir/kernel.h"

namespace ferry {
namespace {

constexpr int64_t eagerBytes = 64 << 10;
constexpr int64_t growthAllowance = 4 << 20;
constexpr int64_t growthFactor = 8;  // as from bytes to doubles
// Recipes that share a part each compute it again, and reading recurses through them.
constexpr int mostRecipes = 64;
// Beyond this, arithmetic on sizes is left to the runtime.
constexpr int mostSizeComplexity = 256;

int64_t bytesOf(const Types& types) {
  Dim bytes = 0;
  for (const Type& type : types) bytes = bytes + elementCount(type.shape()) * byteSize(type.dtype());
  return bytes.value();
}

std::vector<Tensor> loadAll(const std::vector<Constant>& constants) {
  std::vector<Tensor> tensors;
  for (const Constant& constant : constants) tensors.push_back(constant.load());
  return tensors;
}

Types typesOf(const std::vector<Constant>& constants) {
  Types types;
  for (const Constant& constant : constants) types.push_back(constant.type());
  return types;
}

// Whether each index of the result's first axis follows from the same index of the operands.
bool runsInSlabs(const Op& op, const std::optional<Alignment>& alignment, const Type& result) {
  const auto isPerAxis = [](const Field& field) { return field.role == Role::Extents || field.role == Role::Offsets; };
  return alignment && !alignment->dropsActing && !contains(alignment->acting, 0) && result.rank() > 0 &&
         std::ranges::none_of(op.fields(), isPerAxis);
}

Constant recipe(const Op& op, const std::vector<Constant>& inputs, const Type& result, int cost) {
  const std::optional<Alignment> alignment = op.alignment(typesOf(inputs));
  const Ints shape = fixedSizes(result.shape());
  const bool inSlabs = runsInSlabs(op, alignment, result);
  const size_t sliced = inSlabs ? std::min(alignment->alignedOperands, inputs.size()) : 0;
  // A transposed operand keeps its own, larger slab between calls, instead of being gathered anew for each.
  std::vector<Constant> dense;
  for (const Constant& input : inputs) dense.emplace_back(input.element(), input.shape(), input.bytes());
  const auto rows = [dense, op, sliced, shape, element = result.element](int64_t begin, int64_t end) {
    std::vector<Constant> parts = dense;
    for (Constant& part : std::span(parts).first(sliced))
      if (part.shape().size() == shape.size() && part.shape()[0] > 1) part = part.rows(begin, end);
    return runKernel(op, loadAll(parts), {&element, 1})[0];
  };
  return Constant::computed(result.element, shape, rows, inSlabs, cost);
}

std::vector<Constant> foldView(const Op& op, const Constant& input, const Type& result) {
  const Ints shape = fixedSizes(result.shape());
  const View view = op.view(input.shape());
  if (!input.canView(shape, view)) return {};
  return {input.viewed(shape, view)};
}

// An op that moves elements moves sizes too: run it on their positions in one pool, then look them up again.
std::vector<Shape> moveSizes(const Op& op, const std::vector<SizeTensor>& inputs) {
  Shape pool;
  std::vector<Tensor> tensors;
  for (const SizeTensor& input : inputs) {
    if (tensors.size() < op.kind().moves) {
      const int64_t first = std::ssize(pool);
      pool = joined(std::move(pool), input.elements);
      tensors.push_back(Tensor::ofInts(DType::Int64, input.shape, sequence(first, std::ssize(pool))));
    } else if (isStatic(input.elements)) {
      tensors.push_back(Tensor::ofInts(input.dtype, input.shape, fixedSizes(input.elements)));
    } else {
      return {};
    }
  }
  std::vector<Shape> results;
  for (const Tensor& positions : runKernel(op, std::move(tensors), {}))
    results.push_back(permuted(pool, positions.ints()));
  return results;
}

}  // namespace

bool isWithinGrowthBudget(int64_t operandBytes, const Types& results) {
  return (bytesOf(results) - growthAllowance) / growthFactor <= operandBytes;
}

std::vector<Constant> foldConstants(const Op& op, const std::vector<Constant>& inputs, const Types& results) {
  if (!op.hasKernel()) return {};
  int64_t bytes = 0;
  int cost = 1;
  for (const Constant& input : inputs) {
    if (input.dtype() == DType::Other) return {};
    bytes += input.byteCount();
    cost += input.cost();
  }
  const bool isSized = std::ranges::all_of(results, &Type::isStatic);
  if (isSized && !isWithinGrowthBudget(bytes, results)) return {};
  if (op.kind().view && cost <= mostRecipes) return foldView(op, inputs.at(0), results[0]);
  if (isSized && results.size() == 1 && cost <= mostRecipes && bytes > eagerBytes)
    return {recipe(op, inputs, results[0], cost)};
  const std::vector<Tensor> tensors = runKernel(op, loadAll(inputs), elementsOf(results));
  return {tensors.begin(), tensors.end()};
}

std::vector<Shape> foldSizes(const Op& op, std::vector<SizeTensor> inputs, const Types& results) {
  for (const Type& type : results) {
    const bool holdsSizes = type.dtype() == DType::Int32 || type.dtype() == DType::Int64 || type.dtype() == DType::Bool;
    if (!holdsSizes || type.element.isQuantized() || !type.isStatic()) return {};
    if (elementCount(type.shape()).value() > mostSizeElements) return {};
  }
  for (const SizeTensor& input : inputs)
    for (const Dim& element : input.elements)
      if (element.complexity() > mostSizeComplexity) return {};
  if (std::optional<Shape> elements = op.evaluateSizes(inputs)) return {std::move(*elements)};
  return op.kind().moves > 0 && op.hasKernel() ? moveSizes(op, inputs) : std::vector<Shape>();
}

}  // namespace ferry
