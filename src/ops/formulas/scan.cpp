#include "ops/formulas/scan.h"

#include "ops/indexing.h"

namespace ferry {
namespace {

Values unrolled(Builder& b, const Scan& scan, Values states, const ScanBody& body) {
  const int64_t steps = scan.steps.value();
  std::vector<Values> rows(scan.rows.size(), Values(steps));
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t index = scan.isReversed ? steps - 1 - step : step;
    Values results = body(b, sizeScalar(b, index, DType::Int32), states);
    for (size_t i = 0; i < rows.size(); ++i) rows[i][index] = results[states.size() + i];
    results.resize(states.size());
    states = std::move(results);
  }
  for (const Values& parts : rows) states.push_back(concat(b, parts, 0));
  return states;
}

Values looped(Builder& b, const Scan& scan, Values variables, const ScanBody& body) {
  const size_t stateCount = variables.size();
  for (const Type& row : scan.rows)
    variables.push_back(filled(b, joined({scan.steps}, part(row.shape(), 1, row.rank())), 0, row.element));
  variables.push_back(sizeScalar(b, scan.isReversed ? scan.steps - 1 : 0, DType::Int32));

  const auto hasMore = [&](Builder& inner, const Values& now) -> Value* {
    const Expr index(inner, now.back());
    if (scan.isReversed) return index.binary(Binary::Greater, -1.0);
    return index.binary(Binary::Less, sizeScalar(inner, scan.steps, DType::Int32));
  };
  const auto step = [&](Builder& inner, const Values& now) {
    const Expr index(inner, now.back());
    Values next = body(inner, index, Values(now.begin(), now.begin() + static_cast<ptrdiff_t>(stateCount)));
    const Dim position = inner.readSizes(index)[0];
    for (size_t i = stateCount; i < next.size(); ++i)
      next[i] = inner.add(UpdateSlice{joined({position}, Shape(now[i]->rank() - 1, 0))}, {now[i], next[i]});
    next.push_back(index + (scan.isReversed ? -1 : 1));
    return next;
  };
  Values results = b.loop(variables, hasMore, step);
  results.pop_back();
  return results;
}

}  // namespace

Values addScan(Builder& b, const Scan& scan, const Values& states, const ScanBody& body) {
  const int64_t steps = scan.steps.valueOr(0);
  return steps > 0 && steps <= scan.mostUnrolled ? unrolled(b, scan, states, body) : looped(b, scan, states, body);
}

Values addDoWhile(Builder& b, const Values& initial, const Builder::Condition& condition, const Builder::Body& body) {
  const auto pass = [&](Builder& inner, const Values& now) {
    const Values next = body(inner, {now.begin() + 1, now.end()});
    return joined(Values{condition(inner, next)}, next);
  };
  const auto outcome = [](Builder& /*inner*/, const Values& now) { return now[0]; };
  const Values last = b.loop(joined(Values{b.scalar(1, DType::Bool)}, initial), outcome, pass);
  return {last.begin() + 1, last.end()};
}

Expr rowAt(Builder& b, Value* x, Value* index) {
  if (const Constant* known = index->constant()) return Expr(b, x).narrow(0, known->ints()[0], 1);
  return Expr(b, x).apply(Gather(), {Expr(b, index).unsqueeze({0})});
}

}  // namespace ferry
