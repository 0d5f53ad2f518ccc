// Ops that make a tensor from numbers, and numbers from a tensor.
#include "formats/pytorch/ops/table.h"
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

Expr copy(const Reading& n) {
  const Expr source = n.promoted("src");
  const int64_t surplus = source->rank() - n[0]->rank();
  return expanded(source.squeeze(sequence(0, std::max<int64_t>(surplus, 0))), n[0]->shape());
}

Expr arange(const Reading& n) {
  const auto isWhole = [&](const char* name) { return !n.find(name) || isInteger(n.item(name).dtype); };
  const DType dtype = isWhole("start") && isWhole("end") && isWhole("step") ? DType::Int64 : DType::Float64;
  const auto number = [&](const char* name, double fallback) {
    return n.find(name) ? n[name].cast(dtype) : Expr(n.b, n.b.scalar(fallback, dtype));
  };
  return range(number("start", 0), n["end"].cast(dtype), number("step", 1));
}

Expr linspace(const Reading& n) {
  const Dim count = n.size("steps");
  const DType dtype = isFloat(n.resultType()) && !count.isStatic() ? n.resultType() : DType::Float64;
  const Expr start = n["start"].cast(dtype);
  const Expr length = n["end"].cast(dtype) - start;
  return start + iota(n.b, count).cast(dtype) * length / sizeScalar(n.b, max(count - 1, 1), dtype);
}

Expr eye(const Reading& n) { return bandMask(n.b, n.size("n"), n.size("m", n.size("n")), 0, 0); }

Expr sizeOfAxis(const Reading& n) { return sizeScalar(n.b, n[0]->dim(n.axis("dim")), DType::Int64); }

}  // namespace

Rows creationRows() {
  static const Row rows[] = {
      {"zeros zeros_like new_zeros zero", uniform, 0},
      {"empty empty_like new_empty empty_strided empty_permuted", uniform, 0},
      {"ones ones_like new_ones", uniform, 1},
      {"full full_like new_full fill", full},
      {"copy", copy},
      {"arange", arange},
      {"linspace", linspace},
      {"eye", eye},

      {"sym_size", sizeOfAxis},
      {"sym_numel", [](const Reading& n) { return sizeScalar(n.b, elementCount(n[0]->shape()), DType::Int64); }},
      // The cast to the result's type does the rest.
      {"scalar_tensor item _local_scalar_dense torch.sym_float math.trunc",
       [](const Reading& n) { return n[0].reshape({}); }},
  };
  return rows;
}

}  // namespace ferry::pytorch
