// Spares the steps whose results would be dropped, or multiplied by zero.
#include <algorithm>

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/pooling.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

// The axes along which each result depends on the same index of the operands alone; nothing if the op has none.
std::optional<Alignment> independenceOf(const Node& node) {
  if (node.is<Dense>()) return Alignment{.acting = {node.output()->rank() - 1}, .alignedOperands = 1};
  const bool mayHaveExtents = node.op().kind().moves > 0 || node.outputs().size() > 1;
  const auto alignment = mayHaveExtents ? std::nullopt : node.op().alignment(typesOf(node.inputs()));
  const bool isPlain =
      alignment && !alignment->dropsActing && std::ranges::none_of(node.op().fields(), [](const Field& field) {
        return field.role == Role::Extents || field.role == Role::Offsets;
      });
  return isPlain ? alignment : std::nullopt;
}

bool leadsToDense(const Value* value, int steps) {
  const Node* node = value->producer();
  if (!node || steps == 0 || !value->type().isRanked() || !independenceOf(*node)) return false;
  return node->is<Dense>() ||
         std::ranges::any_of(node->inputs(), [&](const Value* x) { return leadsToDense(x, steps - 1); });
}

// A classifier reads one token of a transformer's last layer.
Rule sliceFirst() {
  constexpr int mostSteps = 4;
  const Capture x;
  return {"slice-first", op<Slice>(as(x, opPattern(nullptr))), [=](const Match& m, Builder& b) -> Rewritten {
            const Slice& slice = *m.root().as<Slice>();
            const Ints cut = slice.alignment(typesOf(m.root().inputs())).value().acting;
            if (cut.size() != 1 || slice.shape[cut[0]] != 1 || !leadsToDense(m[x], mostSteps)) return {};
            const Alignment alignment = *independenceOf(m.node(x));
            if (contains(alignment.acting, cut[0])) return {};
            const int64_t fromEnd = cut[0] - m[x]->rank();
            Values operands = m.node(x).inputs();
            for (Value*& operand : std::span(operands).first(std::min(alignment.alignedOperands, operands.size()))) {
              if (operand->rank() < -fromEnd || operand->dim(fromEnd) == 1) continue;
              if (operand->dim(fromEnd) != m[x]->dim(fromEnd)) return {};  // it may be broadcast
              operand = Expr(b, operand).narrow(operand->rank() + fromEnd, slice.begin[cut[0]], 1);
            }
            return b.add(m.node(x).op(), operands);
          }};
}

// The largest element stays the largest under a function that never falls.
Rule poolFirst() {
  const Capture x, activated;
  const auto neverFalls = [](const Op& op) {
    if (const auto* leaky = op.as<LeakyRelu>()) return leaky->slope >= 0;
    return op.as<Unary>() && contains({Unary::Sigmoid, Unary::Tanh, Unary::Elu}, op.as<Unary>()->kind);
  };
  return {
      "pool-first", op<Pool>(as(activated, opPattern(nullptr, {x}, neverFalls))),
      [=](const Match& m, Builder& b) -> Rewritten {
        const Pool& pool = *m.root().as<Pool>();
        if (pool.kind != Pool::Max || !pool.window.isStrided() || pool.window.isPadded() || !pool.activation.isNone())
          return {};
        return Expr(b, m[x]).apply(pool).apply(m.node(activated).op());
      }};
}

// The product with a one-hot row picks a column of the weights, and nothing if its index is out of range.
Rule lookUpInsteadOfOneHot() {
  const Capture indices, classes, encoded, weights, bias;
  const Pattern rows =
      either(op<Cast>(binary(Binary::Equal, indices, constant(classes))), as(encoded, op<OneHot>(indices, 1.0, 0.0)));
  return {"look-up-instead-of-one-hot",
          either(op<Dense>(rows, constant(weights)), op<Dense>(rows, constant(weights), constant(bias))),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Dim depth = m[weights]->dim(1);
            const Shape shape = m.root().output()->shape();
            const Shape leading = part(shape, 0, std::ssize(shape) - 1);
            const bool isOneHot = m[encoded] ? m.node(encoded).as<OneHot>()->axis == std::ssize(leading)
                                             : m[indices]->shape() == joined(leading, {1}) &&
                                                   m[classes]->constant()->ints() == sequence(0, depth.value());
            if (!isOneHot || (m[indices]->element() != DType::Int32 && m[indices]->element() != DType::Int64) ||
                m[weights]->uses().size() > 1)
              return {};
            Expr table = Expr(b, m[weights]).transpose({1, 0}).pad({0, 0}, {1, 0});
            if (m[bias]) table = table + Expr(b, m[bias]);
            const Expr given = Expr(b, m[indices]).reshape(leading);
            const Expr last = given.like(static_cast<double>(depth.value()));
            const Expr isWithin =
                given.binary(Binary::GreaterEqual, 0.0).binary(Binary::And, given.binary(Binary::Less, last));
            return table.apply(Gather(), {isWithin.select(given, last)}).clip(m.root().as<Dense>()->activation);
          }};
}

}  // namespace

std::vector<Simplification> lessWorkSimplifications() { return {sliceFirst(), poolFirst(), lookUpInsteadOfOneHot()}; }

}  // namespace ferry
