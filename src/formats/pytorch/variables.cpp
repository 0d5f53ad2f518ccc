#include "formats/pytorch/variables.h"

#include <ranges>

#include "formats/pytorch/ops/table.h"
#include "formats/pytorch/write_through.h"

namespace ferry::pytorch {
namespace {

constexpr int64_t mostAddedNodes = 1'000'000;  // each write adds one for every view above it

// -1 stands for any number that depends on the data.
int64_t times(int64_t a, int64_t b) { return a < 0 || b < 0 ? -1 : product({a, b}); }

// Sizes and strides in turn, without axes of size 1, and with neighbours that continue each other as one.
Ints walkOf(const Json& meta) {
  const Ints sizes = exampleOf(meta, "sizes");
  const Ints strides = exampleOf(meta, "strides");
  if (sizes.size() != strides.size()) invalid("a tensor has the sizes ", sizes, " and the strides ", strides);
  Ints walk;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (!walk.empty() && times(sizes[axis], strides[axis]) == walk.back()) {
      walk.pop_back();
      walk.back() = times(walk.back(), sizes[axis]);
    } else {
      walk.push_back(sizes[axis]);
    }
    walk.push_back(strides[axis]);
  }
  return walk;
}

bool isMadeWithoutCopy(const Call& call, const Item& operand, const Item& result) {
  const Argument* copy = call.find("copy");
  if ((copy && copy->items.size() == 1 && copy->items[0].json->flag()) || operand.dtype != result.dtype ||
      (*operand.meta)["device"].raw != (*result.meta)["device"].raw)
    return false;
  return walkMemoryAlike(*operand.meta, *result.meta);
}

// Asked only once something is written. An op that we do not know may give a view.
bool isView(const Variable& variable) {
  if (!variable.base) return false;
  const Call& call = *variable.view;
  const Item& operand = call.operands[variable.baseOperand];
  const Item& result = call.results[variable.result];
  switch (call.row ? call.row->sharing : Sharing::Always) {
    case Sharing::IfPossible: return isMadeWithoutCopy(call, operand, result);
    case Sharing::IfReordered:
      return call.operands.size() == 1 && sizesIn(*operand.meta).size() == sizesIn(*result.meta).size();
    default: return true;
  }
}

}  // namespace

bool walkMemoryAlike(const Json& a, const Json& b) { return walkOf(a) == walkOf(b); }

Variable* Variables::addResult(const std::shared_ptr<const Call>& call, const std::vector<Variable*>& operands,
                               size_t result) {
  const ListedNode& node = listing_.nodes.back();
  Variable* variable = add(node.outputs[result]);
  const Sharing sharing = call->row ? call->row->sharing : Sharing::Always;
  const size_t base = sharing == Sharing::Pairwise ? result : 0;
  if (sharing != Sharing::Never && base < operands.size() && call->operands[base].meta && call->results[result].meta)
    *variable = {variable->tensor,  operands[base], call, listing_.nodes.size() - 1, result, base,
                 node.inputs[base], writes_};
  return variable;
}

TensorId Variables::read(Variable& variable) {
  std::vector<Variable*> unchecked;
  for (Variable* each = &variable; each->base && each->writesSeen != writes_; each = each->base)
    unchecked.push_back(each);
  for (Variable* each : std::views::reverse(unchecked)) {
    each->writesSeen = writes_;
    if (each->baseTensor == each->base->tensor || !isView(*each)) continue;
    ListedNode again = viewOfCurrentBase(*each);
    again.outputs.assign(again.outputs.size(), absent);
    again.outputs[each->result] = each->tensor = nextOf(*each);
    each->baseTensor = each->base->tensor;
    add(std::move(again));
  }
  return variable.tensor;
}

void Variables::write(Variable& variable, TensorId tensor) {
  read(variable);
  ++writes_;
  variable.tensor = tensor;
  for (Variable* each = &variable; isView(*each); each = each->base) {
    ListedNode back = viewOfCurrentBase(*each);
    back.inputs.push_back(each->tensor);
    each->baseTensor = each->base->tensor = nextOf(*each->base);
    back.outputs = {each->baseTensor};
    if (back.translate)
      back.translate = [call = each->view, base = each->baseOperand, result = each->result](const Translation& t) {
        return Values{writtenThrough(Reading(t.b, t.inputs, t, *call), call->row->read, t.inputs.back(), base, result)};
      };
    add(std::move(back));
  }
}

TensorId Variables::nextOf(const Variable& variable) {
  const ListedTensor& now = listing_.tensors[variable.tensor];
  return listing_.add({.name = text(now.name.substr(0, now.name.find('@')), "@", writes_), .declared = now.declared});
}

ListedNode Variables::viewOfCurrentBase(const Variable& variable) const {
  ListedNode node = listing_.nodes[variable.node];
  node.inputs[variable.baseOperand] = variable.base->tensor;
  return node;
}

void Variables::add(ListedNode node) {
  if (++addedNodes_ > mostAddedNodes)
    fail(ErrorCode::TooLarge, "its writes through views take more than ", mostAddedNodes, " nodes");
  listing_.nodes.push_back(std::move(node));
}

}  // namespace ferry::pytorch
