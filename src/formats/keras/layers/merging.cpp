// Layers that make one tensor of several, and one mask of theirs.
#include <algorithm>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/linear.h"
#include "ops/normalization.h"

namespace ferry::keras {
namespace {

// Before this, a step was masked if it was in any input. Since, only if it is in all.
bool unitesMasks(const Reading& n) { return n.version.isAtLeast(3, 4); }

// All in one type.
std::vector<Expr> inputsOf(const Reading& n) {
  const Values values = n.tensors("x");
  if (values.empty()) invalid("it has no input");
  const bool isMixed = std::ranges::any_of(values, [&](const Value* x) { return x->dtype() != values[0]->dtype(); });
  std::vector<Expr> inputs;
  for (Value* value : values) inputs.push_back(Expr(n.b, value).cast(isMixed ? n.dtype() : value->dtype()));
  return inputs;
}

// An input with fewer axes gains them after its batch.
std::vector<Expr> alignedInputsOf(const Reading& n) {
  std::vector<Expr> inputs = inputsOf(n);
  int64_t rank = 0;
  for (const Expr& x : inputs) rank = std::max(rank, x->rank());
  for (Expr& x : inputs)
    if (x->rank() > 0) x = x.unsqueeze(sequence(1, 1 + rank - x->rank()));
  return inputs;
}

Expr combine(const Reading& n) {
  const std::vector<Expr> inputs = alignedInputsOf(n);
  Expr result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) result = result.binary(n.variant<Binary::Kind>(), inputs[i]);
  return result;
}

Expr average(const Reading& n) { return combine(n).cast(n.dtype()) / static_cast<double>(n.tensors("x").size()); }

// Keras 3.4 leaves masked steps out of a product, a maximum and a minimum.
Expr combineUnmasked(const Reading& n) {
  if (!unitesMasks(n)) return combine(n);
  const std::vector<Expr> inputs = alignedInputsOf(n);
  const auto kind = n.variant<Binary::Kind>();
  const auto maskAt = [&](size_t i) {
    return n.mask(i) ? std::optional(Expr(n.b, n.mask(i)).unsqueeze({-1})) : std::nullopt;
  };
  Expr result = inputs[0];
  std::optional<Expr> hasData = maskAt(0);
  for (size_t i = 1; i < inputs.size(); ++i) {
    const std::optional<Expr> mask = maskAt(i);
    const Expr combined = result.binary(kind, inputs[i]);
    const Expr withNext = hasData ? hasData->select(combined, inputs[i]) : combined;
    result = mask ? mask->select(withNext, result) : withNext;
    hasData = mask && hasData ? std::optional(hasData->binary(Binary::Or, *mask)) : std::nullopt;
  }
  return hasData && kind == Binary::Mul ? hasData->select(result, result.like(0)) : result;
}

Value* mergedMask(const Reading& n) {
  Value* merged = nullptr;
  for (size_t i = 0; i < n.tensors("x").size(); ++i)
    if (Value* mask = n.mask(i))
      merged = merged ? Expr(n.b, merged).binary(unitesMasks(n) ? Binary::Or : Binary::And, mask) : mask;
  return merged;
}

Expr concatenate(const Reading& n) {
  const std::vector<Expr> inputs = inputsOf(n);
  return concat(n.b, {inputs.begin(), inputs.end()}, n.integer("axis", -1));
}

// An input without a mask counts as all true.
Value* concatenatedMask(const Reading& n) {
  const Values inputs = n.tensors("x");
  const int64_t rank = inputs[0]->rank();
  const Json* setting = n.layer.find("axis");
  const int64_t axis = resolveAxis(setting ? setting->integer() : -1, rank);
  Values masks;
  for (size_t i = 0; i < inputs.size(); ++i)
    masks.push_back(n.mask(i) ? n.mask(i)
                              : filled(n.b, part(inputs[i]->shape(), 0, inputs[i]->rank() - 1), 1, DType::Bool));
  if (axis < rank - 1) return concat(n.b, masks, axis);
  Value* merged = nullptr;
  for (Value* mask : masks) {
    const Reduce::Kind kind = unitesMasks(n) ? Reduce::Any : Reduce::All;
    const Expr perStep = Expr(n.b, mask).reduce(kind, mask->rank() == rank ? Ints{-1} : Ints(), false);
    merged = merged ? perStep.binary(unitesMasks(n) ? Binary::Or : Binary::And, merged) : perStep;
  }
  return merged;
}

// For each sample, the tensor product along one axis of each.
Expr dot(const Reading& n) {
  const std::vector<Expr> inputs = inputsOf(n);
  const Ints axes = n.ints("axes");
  if (inputs.size() != 2 || axes.empty()) invalid("it needs two inputs and their axes");
  Values matrices;
  Shape shape;
  for (Expr x : inputs) {
    const int64_t axis = resolveAxis(matrices.empty() ? axes.front() : axes.back(), x->rank());
    if (axis == 0) invalid("it multiplies along the batch");
    if (x->rank() > 3 && !n.version.isAtLeast(2, 3))
      unsupported("releases of Keras 2.2 differ on inputs of over 3 axes");
    if (n.flag("normalize")) x = x.apply(Normalize{Normalize::L2, {axis}, n.version.isAtLeast(3) ? 1e-14 : 1e-12});
    x = x.transpose(movingAxis(x->rank(), axis, x->rank() - 1));
    const Shape free = part(x->shape(), 1, x->rank() - 1);
    matrices.push_back(x.reshape({x->dim(0), elementCount(free), x->dim(-1)}));
    shape = joined(shape, free);
  }
  const Expr product(n.b, n.b.add(MatMul{.transposeB = true}, matrices));
  return product.reshape(joined({product->dim(0)}, shape.empty() ? Shape{1} : shape));
}

constexpr Row merge(std::string_view names, Expr (*read)(const Reading&), Binary::Kind kind, bool readsMasks = false) {
  return {.names = names,
          .read = read,
          .variant = kind,
          .masks = MaskRule::Merges,
          .readsMasks = readsMasks,
          .makeMask = mergedMask};
}

constexpr Row rows[] = {
    merge("Add", combine, Binary::Add),
    merge("Subtract", combine, Binary::Sub),
    merge("Average", average, Binary::Add),
    merge("Multiply", combineUnmasked, Binary::Mul, /*readsMasks=*/true),
    merge("Maximum", combineUnmasked, Binary::Max, /*readsMasks=*/true),
    merge("Minimum", combineUnmasked, Binary::Min, /*readsMasks=*/true),
    {.names = "Concatenate", .read = concatenate, .masks = MaskRule::Merges, .makeMask = concatenatedMask},
    {"Dot", dot},
};

}  // namespace

Rows mergingRows() { return rows; }

}  // namespace ferry::keras
