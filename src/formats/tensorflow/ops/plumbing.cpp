// Ops that hand values on, and those that read and write variables: see variables.cpp.
#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/indexing.h"

namespace ferry::tensorflow {
namespace {

Expr first(const Reading& n) { return n[0]; }

Expr declaredZeros(const Reading& n) {
  const std::optional<Ints> shape = n.shape("shape");
  if (!shape) unsupported("it does not say what shape it has");
  return filled(n.b, shapeOf(*shape), 0, n.dtype("dtype"));
}

Expr accumulate(const Reading& n) { return n[0].binary(n.variant<Binary::Kind>(), n[1]); }

Expr updateRow(const Reading& n) {
  const Shape row = part(n[0]->shape(), 1, n[0]->rank());
  const Shape begin = joined({n.integer("loc", 0)}, Shape(row.size()));
  return n[0].apply(UpdateSlice{begin}, {n[1].reshape(joined({1}, row))});
}

Expr scatterRows(const Reading& n) {
  const Shape rows = joined(n[1]->shape(), part(n[0]->shape(), 1, n[0]->rank()));
  return n[0].apply(ScatterNd{n.variant<Combine>()}, {n[1].unsqueeze({-1}), n[2].broadcast(rows)});
}

constexpr OpRow rows[] = {
    {"Identity RefIdentity Snapshot StopGradient PreventGradient GuaranteeConst PlaceholderWithDefault DeepCopy "
     "CheckNumerics CheckNumericsV2 DebugIdentity DebugIdentityV2 DebugGradientIdentity EnsureShape Print LoopCond "
     "NextIteration RefNextIteration ReadVariableOp DestroyTemporaryVariable",
     first},
    {"IdentityN", [](const Reading& n) { return n.inputs(); }},
    // The If that its Merges became does the choosing.
    {"Switch RefSwitch", [](const Reading& n) { return Values(2, n[0]); }, 0, "output_false output_true"},
    {"_SwitchN", [](const Reading& n) { return Values(mostResults, n[0]); }},
    {"TemporaryVariable _ParallelConcatStart", declaredZeros},
    {"Assign AssignVariableOp", [](const Reading& n) { return n[1]; }, 0, "", true},
    {"AssignAdd AssignAddVariableOp", accumulate, Binary::Add, "", true},
    {"AssignSub AssignSubVariableOp", accumulate, Binary::Sub, "", true},
    {"_ParallelConcatUpdate", updateRow, 0, "", true},
    {"ScatterUpdate ResourceScatterUpdate", scatterRows, static_cast<int>(Combine::Replace), "", true},
    {"ScatterAdd ResourceScatterAdd", scatterRows, static_cast<int>(Combine::Add), "", true},
};

}  // namespace

OpRows plumbingRows() { return rows; }

}  // namespace ferry::tensorflow
