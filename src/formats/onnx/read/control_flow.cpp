// If, Loop and Scan. Both kinds of loop become a While that counts in int32.
#include <algorithm>

#include "formats/onnx/read/reading.h"
#include "formats/onnx/read/sequences.h"
#include "ops/formulas/lists.h"

namespace ferry::onnx {
namespace {

// Takes values across the border of a subgraph, and remembers which of them are sequences.
class Border {
 public:
  Values lowered(Builder& b, Values values) {
    const bool isFirst = sequences_.empty();
    if (!isFirst && values.size() != sequences_.size()) invalid("its subgraphs disagree on the number of values");
    for (size_t i = 0; i < values.size(); ++i) {
      const bool holdsSequence = isSequence(values[i]);
      if (isFirst) sequences_.push_back(holdsSequence);
      if (holdsSequence != sequences_[i] || (!holdsSequence && Expr(b, values[i])->dtype() == DType::Other))
        unsupported("it passes a value that is neither a tensor nor a sequence of tensors that are alike");
      if (holdsSequence) values[i] = listOf(b, values[i]);
    }
    return values;
  }

  Values raised(Builder& b, Values values) const {
    for (size_t i = 0; i < sequences_.size(); ++i)
      if (sequences_[i]) values[i] = sequenceOf(b, values[i]);
    return values;
  }

 private:
  std::vector<bool> sequences_;
};

Values between(const Values& values, size_t begin, size_t end) {
  if (begin > end || end > values.size()) invalid("its inputs and outputs do not match those of its body");
  return {values.begin() + static_cast<ptrdiff_t>(begin), values.begin() + static_cast<ptrdiff_t>(end)};
}

void append(Values& values, const Values& more) { values.insert(values.end(), more.begin(), more.end()); }

Expr scalarCondition(const Expr& condition) {
  if (condition->dtype() == DType::Other) unsupported("the type of its condition is not known");
  return condition.reshape({});
}

bool isTrue(const Value* condition) { return condition->constant() && condition->constant()->uniformValue() == 1; }

Values branch(const Reading& n) {
  const Expr condition = scalarCondition(n[0]);
  if (const Constant* known = condition->constant())
    return n.call(known->ints()[0] != 0 ? "then_branch" : "else_branch", n.b, {});
  Border border;
  const auto calling = [&](std::string_view name) {
    return [&, name](Builder& b) { return border.lowered(b, n.call(name, b, {})); };
  };
  return border.raised(n.b, n.b.conditional(condition, calling("then_branch"), calling("else_branch")));
}

// The counter and the condition are scalars, unless the body declares them as vectors of one element.
Expr asBodyInput(const Reading& n, size_t index, const Expr& scalar) {
  const Listing& body = n.listingOf("body");
  if (index >= body.inputs.size()) invalid("its body lacks the counter and the condition");
  const std::optional<Type>& declared = body.tensors[body.inputs[index].tensor].declared;
  return declared && declared->isRanked() && declared->rank() == 1 ? scalar.reshape({1}) : scalar;
}

// A loop that never runs writes no row, and ONNX then gives an empty tensor.
Expr stackedRows(Builder& b, Value* list) { return stackList(b, withElementShape(b, list, {})); }

// A few passes that are sure to run are written out one by one. That keeps the items of a sequence apart, whatever
// their shapes. Nothing if the number of passes turns out to depend on the data.
std::optional<Values> unrolled(const Reading& n, Values carried, int64_t passes, Expr condition) {
  std::vector<Values> rows;
  for (int64_t pass = 0; pass < passes; ++pass) {
    if (!isTrue(condition)) return std::nullopt;
    Values arguments{asBodyInput(n, 0, sizeScalar(n.b, pass, DType::Int64)), asBodyInput(n, 1, condition)};
    append(arguments, carried);
    const Values results = n.call("body", n.b, arguments);
    carried = between(results, 1, 1 + carried.size());
    condition = scalarCondition({n.b, results[0]});
    rows.resize(results.size() - 1 - carried.size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(results[1 + carried.size() + i]);
  }
  for (const Values& items : rows) carried.push_back(stack(n.b, items, 0));
  return carried;
}

// The While's variables are the counter, the condition, the loop's own, and a list for each scan output.
Values loop(const Reading& n) {
  constexpr int64_t mostUnrolled = 64;
  const Values given = between(n.inputs(), std::min<size_t>(2, n.inputCount()), n.inputCount());
  const Dim limit = n.hasData(0) ? n.size(0) : INT32_MAX;
  const Expr condition = n.hasData(1) ? scalarCondition(n[1]) : filled(n.b, {}, 1, DType::Bool);
  if (const int64_t passes = limit.valueOr(0);
      passes > 0 && passes <= mostUnrolled && std::ranges::any_of(given, isSequence))
    if (const std::optional<Values> results = unrolled(n, given, passes, condition)) return *results;

  Border border;
  const Values carried = border.lowered(n.b, given);
  const size_t firstList = 2 + carried.size();
  Values initial{n.b.scalar(0, DType::Int32), condition};
  append(initial, carried);
  while (initial.size() <= n.listingOf("body").outputs.size()) initial.push_back(newList(n.b, 0, DType::Float32));

  const auto proceeds = [&](Builder& b, const Values& now) -> Value* {
    if (limit.lowerBound() >= INT32_MAX) return now[1];
    const Expr isBelow = Expr(b, now[0]).binary(Binary::Less, sizeScalar(b, limit, DType::Int32));
    return isTrue(now[1]) ? isBelow : isBelow.binary(Binary::And, now[1]);
  };
  const auto pass = [&](Builder& b, const Values& now) {
    const Expr counter(b, now[0]);
    Values arguments{asBodyInput(n, 0, counter.cast(DType::Int64)), asBodyInput(n, 1, {b, now[1]})};
    append(arguments, border.raised(b, between(now, 2, firstList)));
    const Values results = n.call("body", b, arguments);
    Values next = border.lowered(b, between(results, 1, firstList - 1));
    next.insert(next.begin(), {counter + 1, scalarCondition({b, results[0]})});
    for (size_t i = firstList; i < now.size(); ++i)
      next.push_back(pushItem(b, now[i], results[i - 1], Alike::Promised));
    return next;
  };

  Values last = n.b.loop(initial, proceeds, pass);
  for (size_t i = firstList; i < last.size(); ++i) last[i] = stackedRows(n.b, last[i]);
  return border.raised(n.b, between(last, 2, last.size()));
}

int64_t entryOf(const Reading& n, std::string_view name, size_t index) {
  const Ints entries = n.ints(name);
  return index < entries.size() ? entries[index] : 0;
}

// The While's variables are the counter, the states, and a list for each scan output.
Values scanOnce(const Reading& n, const Values& inputs, std::string_view directions) {
  const int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) invalid("it scans ", scanned, " of ", inputs.size(), " inputs");
  const size_t stateCount = inputs.size() - static_cast<size_t>(scanned);
  Values sources = between(inputs, stateCount, inputs.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    const Expr x(n.b, sources[i]);
    const Expr rows = x.transpose(movingAxis(x->rank(), resolveAxis(entryOf(n, "scan_input_axes", i), x->rank()), 0));
    sources[i] = entryOf(n, directions, i) == 0 ? rows : rows.reverse({0});
  }
  const Dim steps = sources[0]->dim(0);

  Values initial{n.b.scalar(0, DType::Int32)};
  append(initial, between(inputs, 0, stateCount));
  while (initial.size() <= n.listingOf("body").outputs.size()) initial.push_back(newList(n.b, steps, DType::Float32));
  const auto proceeds = [&](Builder& b, const Values& now) -> Value* {
    return Expr(b, now[0]).binary(Binary::Less, sizeScalar(b, steps, DType::Int32));
  };
  const auto pass = [&](Builder& b, const Values& now) {
    Values arguments = between(now, 1, 1 + stateCount);
    for (Value* rows : sources) arguments.push_back(getItem(b, rows, now[0]));
    Values next = n.call("body", b, arguments);
    for (size_t i = stateCount; i < next.size(); ++i)
      next[i] = setItem(b, now[i + 1], now[0], next[i], Alike::Promised);
    next.insert(next.begin(), Expr(b, now[0]) + 1);
    return next;
  };

  Values last = n.b.loop(initial, proceeds, pass);
  last.erase(last.begin());
  for (size_t i = 0; stateCount + i < last.size(); ++i) {
    Expr rows = stackedRows(n.b, last[stateCount + i]);
    if (entryOf(n, "scan_output_directions", i) != 0) rows = rows.reverse({0});
    const int64_t axis = resolveAxis(entryOf(n, "scan_output_axes", i), rows->rank());
    last[stateCount + i] = rows.transpose(movingAxis(rows->rank(), 0, axis));
  }
  return last;
}

// In opset 8 every input and output has a batch axis in front.
Values scanBatch(const Reading& n) {
  constexpr int64_t largestBatch = 64;
  n.refuseInputs({0});
  const int64_t batch = n[1]->dim(0).value();
  if (batch < 1 || batch > largestBatch) unsupported("it scans a batch of ", batch, "; the limit is ", largestBatch);
  std::vector<Values> parts;
  for (int64_t i = 0; i < batch; ++i) {
    Values inputs = between(n.inputs(), 1, n.inputCount());
    for (Value*& input : inputs) input = Expr(n.b, input).narrow(0, i, 1).squeeze({0});
    const Values results = scanOnce(n, inputs, "directions");
    parts.resize(results.size());
    for (size_t slot = 0; slot < results.size(); ++slot) parts[slot].push_back(results[slot]);
  }
  Values results;
  for (const Values& items : parts) results.push_back(stack(n.b, items, 0));
  return results;
}

Values scan(const Reading& n) { return n.opset < 9 ? scanBatch(n) : scanOnce(n, n.inputs(), "scan_input_directions"); }

}  // namespace

Respellings controlFlowRespellings() {
  static const Respelling rows[] = {
      {"If", branch, Keep::Never}, {"Loop", loop, Keep::Never}, {"Scan", scan, Keep::Never}};
  return rows;
}

}  // namespace ferry::onnx
