// Ops that hand values on, and those that read and write variables: see variables.cpp.
#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/indexing.h"

namespace ferry::tensorflow {
namespace {

Outputs first(const Call& c) { return c[0]; }

Outputs declaredZeros(const Call& c) {
  const std::optional<Ints> shape = c.attributes.shape("shape");
  if (!shape) unsupported("it does not say what shape it has");
  return filled(c.b, shapeOf(*shape), 0, c.attributes.dtype("dtype"));
}

Outputs accumulate(const Call& c) { return c[0].binary(static_cast<Binary::Kind>(c.variant), c[1]); }

Outputs updateRow(const Call& c) {
  const Shape row = part(c[0]->shape(), 1, c[0]->rank());
  const Shape begin = joined({c.attributes.integer("loc")}, Shape(row.size()));
  return c[0].apply(UpdateSlice{begin}, {c[1].reshape(joined({1}, row))});
}

Outputs scatterRows(const Call& c) {
  const Shape rows = joined(c[1]->shape(), part(c[0]->shape(), 1, c[0]->rank()));
  return c[0].apply(ScatterNd{static_cast<Combine>(c.variant)}, {c[1].unsqueeze({-1}), c[2].broadcast(rows)});
}

constexpr OpRow rows[] = {
    {"Identity RefIdentity Snapshot StopGradient PreventGradient GuaranteeConst PlaceholderWithDefault DeepCopy "
     "CheckNumerics CheckNumericsV2 DebugIdentity DebugIdentityV2 DebugGradientIdentity EnsureShape Print LoopCond "
     "NextIteration RefNextIteration ReadVariableOp DestroyTemporaryVariable",
     first},
    {"IdentityN", [](const Call& c) -> Outputs { return c.inputs; }},
    // The If that its Merges became does the choosing.
    {"Switch RefSwitch", [](const Call& c) -> Outputs { return Values(2, c[0]); }, 0, "output_false output_true"},
    {"_SwitchN", [](const Call& c) -> Outputs { return Values(mostResults, c[0]); }},
    {"TemporaryVariable _ParallelConcatStart", declaredZeros},
    {"Assign AssignVariableOp", [](const Call& c) -> Outputs { return c[1]; }, 0, "", true},
    {"AssignAdd AssignAddVariableOp", accumulate, Binary::Add, "", true},
    {"AssignSub AssignSubVariableOp", accumulate, Binary::Sub, "", true},
    {"_ParallelConcatUpdate", updateRow, 0, "", true},
    {"ScatterUpdate ResourceScatterUpdate", scatterRows, static_cast<int>(Combine::Replace), "", true},
    {"ScatterAdd ResourceScatterAdd", scatterRows, static_cast<int>(Combine::Add), "", true},
};

}  // namespace

OpRows plumbingRows() { return rows; }

}  // namespace ferry::tensorflow
