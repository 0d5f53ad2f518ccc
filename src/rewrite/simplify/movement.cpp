// Shortens chains of ops that only move or relabel elements.
#include <algorithm>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "ops/squeezing.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

template <OpStruct T>
const T& innerOp(const Match& m) {
  return *m.root().input()->producedBy<T>();
}

Rule mergeReshapes() {
  const Capture x;
  return stepOver("merge-reshapes", op<Reshape>(op<Reshape>(x)),
                  [=](const Match& m, Builder& b) { return b.add(m.root().op(), {m[x]}); });
}

Rule mergeTransposes() {
  const Capture x;
  return stepOver("merge-transposes", op<Transpose>(op<Transpose>(x)), [=](const Match& m, Builder& b) {
    const Expr both =
        Expr(b, m[x]).transpose(permuted(innerOp<Transpose>(m).permutation, m.root().as<Transpose>()->permutation));
    if (both->name.empty() && m.root().output()->name.empty())
      both->name = m.root().input()->name;  // for `verify` to pair
    return both;
  });
}

Rule mergeSlices() {
  const Capture x;
  return stepOver("merge-slices", op<Slice>(op<Slice>(x)), [=](const Match& m, Builder& b) {
    const auto& first = innerOp<Slice>(m);
    Slice both = *m.root().as<Slice>();
    for (size_t axis = 0; axis < both.steps.size(); ++axis) {
      both.begin[axis] = first.begin[axis] + both.begin[axis] * first.steps[axis];
      both.steps[axis] = product({both.steps[axis], first.steps[axis]});
    }
    return b.add(both, {m[x]});
  });
}

bool holdsEveryValueOf(DType wide, DType narrow) {
  if (narrow == DType::Bool) return true;
  if (isFloat(wide))
    return wide == DType::Float64 ? byteSize(narrow) <= 4 : wide == DType::Float32 && byteSize(narrow) <= 2;
  return isInteger(narrow) && lowestOf(wide) <= lowestOf(narrow) && highestOf(wide) >= highestOf(narrow);
}

Rule mergeCasts() {
  const Capture x;
  return stepOver("merge-casts", op<Cast>(op<Cast>(x)), [=](const Match& m, Builder& b) -> Rewritten {
    const DType from = m[x]->dtype();
    const DType via = m.root().input()->dtype();
    const DType to = m.root().output()->dtype();
    // An integer that is out of range saturates by way of a float, and wraps otherwise.
    if (!holdsEveryValueOf(via, from) ||
        (isInteger(from) && isFloat(via) && isInteger(to) && !holdsEveryValueOf(to, from)))
      return {};
    return Expr(b, m[x]).cast(to);
  });
}

// Elements that are only moved need not be wide yet, and the next cast may then cancel this one.
Rule widenAfterMoving() {
  const Capture x;
  const auto onlyViews = [](const Op& op) { return op.kind().view && !op.as<Broadcast>() && !op.as<Identity>(); };
  return stepOver("widen-after-moving", opPattern(nullptr, {op<Cast>(x)}, onlyViews),
                  [=](const Match& m, Builder& b) -> Rewritten {
                    if (m[x]->element() != DType::Int32 || m.root().input()->dtype() != DType::Int64) return {};
                    return Expr(b, m[x]).apply(m.root().op()).cast(DType::Int64);
                  });
}

bool isMap(const Op& op) { return op.as<Unary>() || op.as<Clip>() || op.as<LeakyRelu>() || op.as<Cast>(); }

// Reshape(f(Reshape(x))) is Reshape(f(x)) for an f that maps each element on its own.
Rule reshapeOnce() {
  const Capture x, mapped, number;
  const Pattern inner = op<Reshape>(x);
  const Pattern map = either(opPattern(nullptr, {inner}, isMap), op<Binary>(inner, constant(number)));
  return {"reshape-once", op<Reshape>(as(mapped, map)), [=](const Match& m, Builder& b) -> Rewritten {
            if (m[number] && m[number]->constant()->count() != 1) return {};
            const Values others = m[number] ? Values{Expr(b, m[number]).reshape({})} : Values();
            return Expr(b, m[x]).apply(m.node(mapped).op(), others).apply(m.root().op());
          }};
}

// f(SqueezeAll(x)) is SqueezeAll(f(x)) for an elementwise f, which then has operands of known rank.
Rule squeezeLast() {
  const auto isElementwise = [](const Op& op) { return isMap(op) || op.as<Binary>() || op.as<Select>(); };
  return {"squeeze-last", opPattern(nullptr, {}, isElementwise), [](const Match& m, Builder& b) -> Rewritten {
            const Value* first = nullptr;
            Values operands = m.root().inputs();
            for (Value*& operand : operands) {
              if (operand->type().isRanked() && operand->rank() == 0) continue;
              if (!operand->producedBy<SqueezeAll>()) return {};
              operand = operand->producer()->input();
              if (!first) first = operand;
              if (operand->shape() != first->shape()) return {};
            }
            return first ? b.add(SqueezeAll(), {b.add(m.root().op(), operands)}) : Rewritten();
          }};
}

Rule broadcastImplicitly() {
  const auto broadcasts = [](const Op& op) {
    return (op.as<Binary>() && op.as<Binary>()->kind != Binary::PRelu) || op.as<Select>();
  };
  return {"broadcast-implicitly", opPattern(nullptr, {}, broadcasts), [](const Match& m, Builder& b) -> Rewritten {
            for (size_t i = 0; i < m.root().inputs().size(); ++i) {
              Values operands = m.root().inputs();
              const Constant* constant = operands[i]->constant();
              if (operands[i]->producedBy<Broadcast>())
                operands[i] = operands[i]->producer()->input();
              else if (constant && constant->count() > 1 && constant->isSplat())
                operands[i] = b.constant(constant->viewed({}, {}));
              else
                continue;
              Value* result = b.add(m.root().op(), operands);
              if (result->type() == m.root().output()->type()) return result;
            }
            return {};
          }};
}

Rule mergeConcats() {
  return {"merge-concats", op<Concat>(), [](const Match& m, Builder& b) -> Rewritten {
            constexpr size_t mostParts = 64;  // keeps a long chain linear
            Values parts;
            for (Value* part : m.root().inputs()) {
              const bool opens =
                  part->producer() && part->producer()->op() == m.root().op() && part->uses().size() == 1;
              const Values more = opens ? part->producer()->inputs() : Values{part};
              parts.insert(parts.end(), more.begin(), more.end());
            }
            if (parts == m.root().inputs() || parts.size() > mostParts) return {};
            return b.add(m.root().op(), parts);
          }};
}

Rule rejoinSplit() {
  return stepOver("rejoin-split", op<Concat>(), [](const Match& m, Builder&) -> Rewritten {
    const Value* first = m.root().input();
    const auto* split = first->producedBy<Split>();
    if (!split || split->axis != m.root().as<Concat>()->axis || first->producer()->outputs() != m.root().inputs())
      return {};
    return first->producer()->input();
  });
}

// Accelerators that refuse Gather take Slice, and a Slice lets a change of layout through.
Rule sliceInsteadOfGather() {
  const Capture x, indices;
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    const auto& gather = *m.root().as<Gather>();
    const std::optional<Shape> known = knownSizes(m[indices]);
    if (!known || known->empty() || gather.batchAxes != 0) return {};
    const Ints list = fixedSizes(*known);
    const int64_t count = std::ssize(list);
    if (list[0] > INT32_MAX || list != sequence(list[0], list[0] + count) || (list[0] < 0 && list.back() >= 0))
      return {};
    const Dim& size = m[x]->dim(gather.axis);
    return Expr(b, m[x])
        .narrow(gather.axis, list[0] < 0 ? size + list[0] : list[0], count)
        .reshape(m.root().output()->shape());
  };
  return {.name = "slice-instead-of-gather",
          .pattern = op<Gather>(x, constant(indices)),
          .rewrite = rewrite,
          .isExact = true};
}

}  // namespace

std::vector<Simplification> movementSimplifications() {
  return {mergeReshapes(), mergeTransposes(),     mergeSlices(),  mergeCasts(),  widenAfterMoving(),    reshapeOnce(),
          squeezeLast(),   broadcastImplicitly(), mergeConcats(), rejoinSplit(), sliceInsteadOfGather()};
}

}  // namespace ferry
