// Branches and loops. They keep their blocks until the whole program is flattened.
#include <algorithm>

#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"

namespace ferry::mindspore {
namespace {

// A constant cannot be empty, but a slice can.
Term* sliceOfNothing(Speller& out, const Term& empty) {
  Ints sizes = fixedSizes(empty.shape());
  std::ranges::replace(sizes, 0, 1);
  const Element element = storedAs(empty.element());
  const Element sliced = element.dtype == DType::Float32 || element.isQuantized() ? element : DType::Int32;
  Term* zeros = out.constant(Constant::splat(Tensor::zeros(sliced, {}), sizes));
  Term* slice = out.call("StridedSlice", {zeros, out.ints(Ints(sizes.size(), 0)), out.sizes(empty.shape()),
                                          out.ints(Ints(sizes.size(), 1))});
  if (sliced == element) return slice;
  return cast(out, element.dtype == DType::Int64 ? slice : cast(out, slice, DType::Float32), element.dtype);
}

// A term as the argument for a variable or a result of the type given.
//
// The runtime takes the first shape that it sees while loading for the only one, and folds Shape ops with it. So a
// static shape that is going to vary passes through a Reshape whose operand has no content yet.
Term* handedOver(Speller& out, Term* given, const Type& receiver) {
  Term* x = given;
  if (isBorrowed(*x)) x = x->constant() && x->isEmpty() ? sliceOfNothing(out, *x) : copyOf(out, x);
  if (receiver.isStatic() || !given->type.isStatic() || given->rank() == 0) return x;
  Term* sizes = out.sizes(given->shape());
  return out.call("Reshape", {x, out.call("Maximum", {sizes, sizes})});
}

Block nested(Speller& out, Graph& graph, const Terms& arguments, const Types& receivers) {
  return out.block(Terms(), [&](Speller& inner) {
    Terms results = inner.inlined(graph, arguments);
    for (size_t i = 0; i < results.size(); ++i) results[i] = handedOver(inner, results[i], receivers[i]);
    return results;
  });
}

Spelled branches(Speller& out, const Node& node) {
  const Terms operands = out.inputs();
  Call& call = out.addWhole("Switch", {operands[0]});
  for (const auto& branch : node.subgraphs)
    call.blocks.push_back(nested(out, *branch, {operands.begin() + 1, operands.end()}, typesOf(node.outputs())));
  return call.outputs;
}

// The call's inputs are the variables' first values. Its outputs are the variables, also within its blocks.
Spelled loop(Speller& out, const Node& node) {
  Terms operands = out.inputs();
  Terms firsts;
  for (const Value* variable : node.outputs())
    firsts.push_back(handedOver(out, operands[firsts.size()], variable->type()));
  Call& call = out.addWhole("Call", firsts);
  std::ranges::copy(call.outputs, operands.begin());
  for (const auto& part : node.subgraphs) call.blocks.push_back(nested(out, *part, operands, typesOf(part->outputs())));
  return call.outputs;
}

}  // namespace

std::vector<Spelling> controlSpellings() { return {{&kindOf<If>, branches}, {&kindOf<While>, loop}}; }

}  // namespace ferry::mindspore
