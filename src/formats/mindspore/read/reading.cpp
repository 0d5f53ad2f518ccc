#include "formats/mindspore/read/reading.h"

#include <algorithm>
#include <array>

#include "ir/core_ops.h"

namespace ferry::mindspore {

Reading::Reading(const Translation& translation, const fb::MetaGraph& graph, const fb::Node& node)
    : b(translation.b), graph_(graph), node_(node), inputs_(translation.inputs) {
  const bool runsOnIntegers =
      kind() == fb::Kind::QuantDTypeCast || std::ranges::any_of(b.quantizedResults, &Element::isQuantized);
  for (Value*& input : inputs_)
    if (input->constant() && (input->dtype() == DType::Float16 || (input->isQuantized() && !runsOnIntegers)))
      input = b.add(Dequantize(), {input});
}

const void* Reading::table() const {
  // A vtable without fields, then a table that points back to it.
  static constexpr std::array<uint32_t, 2> defaults{0x00040004, 4};
  return node_.primitive()->value() ? node_.primitive()->value() : &defaults[1];
}

Expr Reading::input(size_t slot) const { return {b, has(slot) ? inputs_[slot] : nullptr}; }

Shape Reading::sizes(size_t slot) const { return b.readSizes(input(slot)); }

Dim Reading::size(size_t slot) const {
  const Shape all = sizes(slot);
  if (all.size() != 1) invalid("its input number ", slot + 1, " holds ", all.size(), " numbers instead of one");
  return all[0];
}

fb::Format Reading::inputFormat() const {
  return itemAt(graph_.tensors(), itemAt(node_.inputs(), 0, "input"), "tensor")->format();
}

Expr Reading::activated(const Op& op, const Values& operands, fb::Function activation) const {
  const bool isClamp = activation == fb::Function::Relu || activation == fb::Function::Relu6;
  if (!isClamp || !activationOf(op)) return applyFunction({b, b.add(op, operands)}, activation);
  return {b, b.add(withActivation(op, activation == fb::Function::Relu ? Clamp::relu() : Clamp::relu6()), operands)};
}

Expr applyFunction(const Expr& x, fb::Function function) {
  using enum fb::Function;
  switch (function) {
    case None:
    case Linear: return x;
    case Relu: return x.clip(Clamp::relu());
    case Relu6: return x.clip(Clamp::relu6());
    case Sigmoid: return x.unary(Unary::Sigmoid);
    case Tanh: return x.unary(Unary::Tanh);
    case Abs: return x.unary(Unary::Abs);
    case Sign: return x.unary(Unary::Sign);
    case Softplus: return x.unary(Unary::Softplus);
    case Softsign: return x / (x.unary(Unary::Abs) + 1);
    case HardSwish: return x.unary(Unary::HardSwish);
    case HardSigmoid: return x.unary(Unary::HardSigmoid);
    case Swish: return x.unary(Unary::Swish);
    default: unsupported("we do not know the activation number ", static_cast<int>(function));
  }
}

}  // namespace ferry::mindspore
