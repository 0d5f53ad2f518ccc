#include "formats/ncnn/read/reading.h"

#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::ncnn {

Reading::Reading(const Translation& t, int variant, std::vector<std::string_view> arrayNames)
    : NodeContext(t.b, {t.inputs.begin(), t.inputs.end() - std::ssize(arrayNames)}, t.attributes, t.outputCount,
                  variant),
      arrayNames_(std::move(arrayNames)),
      arrays_(t.inputs.end() - std::ssize(arrayNames_), t.inputs.end()) {}

bool Reading::hasArray(std::string_view name) const { return std::ranges::contains(arrayNames_, name); }

Expr Reading::array(std::string_view name) const {
  if (!hasArray(name)) invalid("it lacks its ", name);
  const Expr stored(b, arrays_[std::ranges::find(arrayNames_, name) - arrayNames_.begin()]);
  if (stored->element() == DType::Int8) invalid("it has int8 weights without scales");
  return stored->isQuantized() || stored->dtype() == DType::Float16 ? stored.apply(Dequantize()) : stored;
}

Expr Reading::perChannel(std::string_view name) const { return array(name).alongAxis(1, (*this)[0]->rank()); }

int64_t Reading::within(std::string_view name, int64_t first, int64_t last) const {
  const int64_t number = integer(name, first);
  if (number < first || number > last) unsupported("we do not know the ", name, " ", number);
  return number;
}

Ints Reading::matAxes(std::string_view name, int64_t rank) const {
  Ints axes = ints(name);
  for (int64_t& each : axes) each = 1 + resolveAxis(each, rank - 1);
  return axes;
}

Values Reading::sameBatch() const {
  Dim batch = 1;
  for (const Value* x : inputs()) batch = broadcast(batch, x->dim(0));
  Values repeated;
  for (Value* x : inputs()) repeated.push_back(Expr(b, x).broadcast(joined({batch}, Shape(x->rank() - 1, 1))));
  return repeated;
}

Expr withRank(const Expr& x, int64_t rank) {
  if (x->rank() > rank) invalid("it takes a Mat of ", rank - 1, " axes, and gets one of ", x->rank() - 1);
  return x.unsqueeze(sequence(1, 1 + rank - x->rank()));
}

Expr withRankAtLeast(const Expr& x, int64_t rank) { return withRank(x, std::max(x->rank(), rank)); }

Expr flattened(const Expr& x) { return x.reshape({x->dim(0), elementCount(part(x->shape(), 1, x->rank()))}); }

Dim sizeNamed(const Value* blob, char name) {
  if (name == 'n') return blob->dim(0);
  const std::vector<std::string_view> names = axisNames(blob->rank() - 1);
  const auto found = std::ranges::find(names, std::string_view(&name, 1));
  return found == names.end() ? 1 : blob->dim(1 + (found - names.begin()));
}

Values layerOperands(const Reading& n, Value* weights) {
  return n.hasArray("bias") ? Values{weights, n.array("bias")} : Values{weights};
}

Expr activated(const Reading& n, const Expr& x) {
  const std::vector<double> parameters = n.reals("activation_params");
  const auto parameter = [&](size_t index) {
    if (index >= parameters.size()) invalid("its activation lacks a parameter");
    return parameters[index];
  };
  switch (n.member("activation_type", Activation::HardSwish)) {
    case Activation::None: return x;
    case Activation::Relu: return x.clip(Clamp::relu());
    case Activation::LeakyRelu: return x.apply(LeakyRelu{parameter(0)});
    case Activation::Clip: return x.clip({parameter(0), parameter(1)});
    case Activation::Sigmoid: return x.unary(Unary::Sigmoid);
    case Activation::Mish: return x.unary(Unary::Mish);
    default: return x * (x * parameter(0) + parameter(1)).clip({0, 1});
  }
}

// The runtime has no code -128.
Expr quantizedBy(const Reading& n, std::string_view multiplier, const Expr& x) {
  const double scale = scaleFor(n.array(multiplier)->constant()->reals()[0]);
  const Element element(DType::Int8, {{scale}, {0}});
  if (x->isQuantized()) return x.apply(Reinterpret{element});
  return x.clip({-INT8_MAX * scale, Clamp::unbounded}).apply(Quantize{element});
}

Expr layerInput(const Reading& n) {
  return n.hasArray("input_scale") ? quantizedBy(n, "input_scale", n[0]).apply(Dequantize()) : n[0];
}

}  // namespace ferry::ncnn
