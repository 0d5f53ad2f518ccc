#include "formats/tensorflow/ops/control.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "formats/tensorflow/structure.h"
#include "ops/formulas/expr.h"

namespace ferry::tensorflow {
namespace {

using Listings = std::vector<std::shared_ptr<Listing>>;

// A scalar is true unless it is zero, and any other tensor unless it is empty.
Expr truthOf(const Expr& x) {
  if (!x->type().isRanked() || x->rank() == 0) return x.reshape({}).cast(DType::Bool);
  return {x.builder(), x.builder().sizes({less(0, elementCount(x->shape()))}, DType::Bool, Ints())};
}

// Whether every pass hands the variable on as it is, perhaps through inner loops. Weights and shapes come in this way.
bool isInvariant(const Step& loop, size_t index) {
  const Region& body = loop.regions[1];
  Port next = sourceOf(body.results[index]);
  const auto isKept = [](Port port) {
    const auto slot = static_cast<size_t>(port.index);
    return port.step->isLoop() && slot < port.step->inputs.size() && isInvariant(*port.step, slot);
  };
  while (isKept(next)) next = sourceOf(next.step->inputs[static_cast<size_t>(next.index)]);
  return next == body.parameters[index];
}

Values loop(const Step& step, const Listings& listings, const Translation& t) {
  Ints changing = sequence(0, std::ssize(t.inputs));
  std::erase_if(changing, [&](int64_t index) { return isInvariant(step, static_cast<size_t>(index)); });
  const auto withInvariants = [&](const Values& variables) {
    Values all = t.inputs;
    for (size_t i = 0; i < changing.size(); ++i) all[changing[i]] = variables[i];
    return all;
  };
  const auto run = [&](size_t region, Builder& b, const Values& now) {
    return t.call(b, *listings[region], withInvariants(now));
  };
  return withInvariants(t.b.loop(
      permuted(t.inputs, changing), [&](Builder& b, const Values& now) { return truthOf({b, run(0, b, now)[0]}); },
      [&](Builder& b, const Values& now) { return permuted(run(1, b, now), changing); }));
}

// Halves the branches from `first` to `last` until one is left, so that many do not nest deeply.
Values chooseAmong(Builder& b, Value* index, size_t first, size_t last,
                   const std::function<Values(Builder&, size_t)>& run) {
  if (first == last) return run(b, first);
  const size_t middle = (first + last) / 2;
  return b.conditional(
      Expr(b, index).binary(Binary::LessEqual, static_cast<double>(middle)),
      [&](Builder& inner) { return chooseAmong(inner, index, first, middle, run); },
      [&](Builder& inner) { return chooseAmong(inner, index, middle + 1, last, run); });
}

}  // namespace

std::string regionName(const Step& step, const Region& region) {
  const auto index = &region - step.regions.data();
  if (step.isLoop()) return index == 0 ? "condition" : "body";
  if (step.is("If StatelessIf")) return index == 0 ? "else" : "then";
  return text("branch", index);
}

Values translateControl(const Step& step, const Listings& listings, const Translation& t) {
  if (step.isLoop()) return loop(step, listings, t);
  const Values arguments(t.inputs.begin() + 1, t.inputs.end());
  const auto run = [&](Builder& b, size_t branch) { return t.call(b, *listings[branch], arguments); };
  const Expr selector(t.b, t.inputs[0]);
  if (step.is("If StatelessIf"))
    return t.b.conditional(
        truthOf(selector), [&](Builder& b) { return run(b, 1); }, [&](Builder& b) { return run(b, 0); });
  // An index that is out of range takes the last branch.
  const Expr index = selector.reshape({});
  const size_t last = listings.size() - 1;
  return chooseAmong(t.b, index.binary(Binary::Less, 0.0).select(index.like(static_cast<double>(last)), index), 0, last,
                     run);
}

}  // namespace ferry::tensorflow
