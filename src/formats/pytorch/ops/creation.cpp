// Ops that make a tensor from numbers, and numbers from a tensor.
#include <algorithm>
#include <cmath>

#include "formats/pytorch/ops/table.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/segments.h"

namespace ferry::pytorch {
namespace {

// An op like new_zeros takes only an element type from its tensor, and one like zeros_like the shape too.
Shape shapeToFill(const Reading& n) {
  const Value* like = n.optional("self");
  return n.find("size") || !like ? n.sizes("size") : like->shape();
}

// The variant is the number. What `empty` holds is undefined, so zeros will do.
Expr uniform(const Reading& n) { return filled(n.b, shapeToFill(n), n.variant<int>(), n.resultType()); }

Expr full(const Reading& n) { return n.promoted(n.find("value") ? "value" : "fill_value").broadcast(shapeToFill(n)); }

Expr arange(const Reading& n) {
  const auto isWhole = [&](const char* name) { return !n.find(name) || isInteger(n.item(name).dtype); };
  const DType dtype = isWhole("start") && isWhole("end") && isWhole("step") ? DType::Int64 : DType::Float64;
  const auto number = [&](const char* name, double fallback) {
    return n.find(name) ? n[name].cast(dtype) : Expr(n.b, n.b.scalar(fallback, dtype));
  };
  return range(number("start", 0), n["end"].cast(dtype), number("step", 1));
}

// The second half counts back from the end, which is then exact.
Expr linspace(const Reading& n) {
  const int64_t count = n.integer("steps");
  if (count < 0) invalid("it has ", count, " steps");
  const Expr start = n["start"].cast(DType::Float64);
  const Expr end = n["end"].cast(DType::Float64);
  const Expr step = (end - start) / std::max<int64_t>(count - 1, 1);
  const Expr index = iota(n.b, count).cast(DType::Float64);
  return index.binary(Binary::Less, index.like(static_cast<double>(count) / 2))
      .select(start + index * step, end - ((count - 1) - index) * step);
}

Expr eye(const Reading& n) { return bandMask(n.b, n.size("n"), n.size("m", n.size("n")), 0, 0); }

Expr sizeOfAxis(const Reading& n) { return sizeScalar(n.b, n[0]->dim(n.axis("dim")), DType::Int64); }

// The size that a float was made from, if it is one.
std::optional<Dim> sizeBehind(const Value* number) {
  if (const Constant* known = number->constant()) {
    const double value = known->uniformValue().value_or(-1);
    const bool isSize = value >= 0 && value <= INT32_MAX && value == std::floor(value);
    return isSize ? std::optional<Dim>(static_cast<int64_t>(value)) : std::nullopt;
  }
  const auto sizes = number->producedBy<Cast>() ? knownSizes(number->producer()->input()) : std::nullopt;
  return sizes && sizes->size() == 1 && sizes->at(0).lowerBound() >= 0 ? std::optional(sizes->at(0)) : std::nullopt;
}

// Python's int(). Of a scaled or divided size it stays a formula, which needs no float64 at run time.
Expr wholePart(const Reading& n) {
  const Expr x = n[0];
  const auto* step = x->producedBy<Binary>();
  for (size_t slot = 0; step && slot < 2; ++slot) {
    const std::optional<Dim> size = sizeBehind(x->producer()->input(slot));
    const Value* other = x->producer()->input(1 - slot);
    const double scale = other->constant() ? other->constant()->uniformValue().value_or(0) : 0;
    if (size && step->kind == Binary::Mul && scale > 0 && scale < INT32_MAX)
      return sizeScalar(n.b, scaledSize(n.b, *size, scale), DType::Int64);
    if (size && step->kind == Binary::Div && slot == 0 && sizeBehind(other))
      return sizeScalar(n.b, floorDiv(*size, *sizeBehind(other)), DType::Int64);
  }
  return x;
}

}  // namespace

// A scale that stands for a fraction gives a formula, unless it is so far below the fraction that a product can round
// to just under a whole number, as 90 * 0.7 does.
Dim scaledSize(Builder& b, const Dim& size, double scale) {
  constexpr int largestDenominator = 256;
  for (int denominator = 1; denominator <= largestDenominator && !size.isStatic(); ++denominator) {
    const double numerator = std::round(scale * denominator);
    if (numerator / denominator == scale && std::fma(scale, denominator, -numerator) >= -numerator * 0x1p-54)
      return floorDiv(size * static_cast<int64_t>(numerator), denominator);
  }
  return max(b.readSizes((sizeScalar(b, size, DType::Float64) * scale).cast(DType::Int32))[0], 0);
}

Rows creationRows() {
  static const Row rows[] = {
      {"zeros zeros_like new_zeros zero", uniform, 0},
      {"empty empty_like new_empty empty_strided empty_permuted", uniform, 0},
      {"ones ones_like new_ones", uniform, 1},
      {"full full_like new_full fill", full},
      {"copy", [](const Reading& n) { return expanded(n.promoted("src"), n[0]->shape()); }},
      {"arange", arange},
      {"linspace", linspace},
      {"eye", eye},

      {"sym_size", sizeOfAxis},
      {"sym_numel", [](const Reading& n) { return sizeScalar(n.b, elementCount(n[0]->shape()), DType::Int64); }},
      {"math.trunc", wholePart},
      // The cast to the result's type does the rest.
      {"scalar_tensor item _local_scalar_dense torch.sym_float", [](const Reading& n) { return n[0].reshape({}); }},
  };
  return rows;
}

}  // namespace ferry::pytorch
