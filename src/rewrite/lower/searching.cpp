// TopK and NonZero from comparisons and gathers, for runtimes that have neither.
#include "ops/formulas/indices.h"
#include "ops/formulas/scan.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// Picking costs a pass over the data for each result, and sorting about as much as this many.
constexpr int64_t mostPicks = 128;
constexpr int64_t mostUnrolledPicks = 4;

// These forms are slow, so a node that would only leave its device is better off as it is.
bool isLastResort(const Refusal& refusal) { return refusal.severity == Severity::Required; }

// A TopK of the largest elements, as one along the rows of a matrix.
struct Ranking {
  Ranking(Builder& b, const Node& node)
      : op(*node.as<TopK>()),
        order(movingAxis(node.input()->rank(), op.axis, node.input()->rank() - 1)),
        batch(part(permuted(node.input()->shape(), order), 0, node.input()->rank() - 1)),
        rows(Expr(b, node.input()).transpose(order).reshape({elementCount(batch), node.input()->dim(op.axis)})) {}

  Values results(const Expr& elements, const Expr& indices) const {
    const Shape shape = joined(batch, {op.count});
    return {elements.reshape(shape).transpose(inverse(order)), indices.reshape(shape).transpose(inverse(order))};
  }

  TopK op;
  Ints order;
  Shape batch;
  Expr rows;
};

// Each step takes the first of the largest elements that are left.
Values pickOneByOne(Builder& b, const Node& node, const Refusal& refusal) {
  const TopK& op = *node.as<TopK>();
  if (!op.largest || op.count.upperBound() > mostPicks || !isLastResort(refusal)) return {};
  const Ranking ranking(b, node);
  const Expr& rows = ranking.rows;
  const Expr places = iota(b, rows->dim(1));
  const Expr lowest = rows.like(isFloat(rows->dtype()) ? -Clamp::unbounded : lowestOf(rows->dtype()));

  const Shape column{1, rows->dim(0)};
  const Scan scan{
      .steps = op.count, .mostUnrolled = mostUnrolledPicks, .rows = {{rows->dtype(), column}, {DType::Int32, column}}};
  const auto pick = [&](Builder& inner, Value* /*step*/, const Values& states) -> Values {
    const Expr isLeft(inner, states[0]);
    const Expr best = isLeft.select(rows, lowest).reduce(Reduce::Max, {1});
    const Expr isBest = best.binary(Binary::Equal, rows).binary(Binary::And, isLeft);
    const Expr index = isBest.cast(DType::Int32).apply(ArgReduce{ArgReduce::Max, 1, DType::Int32});
    return {index.unsqueeze({1}).binary(Binary::NotEqual, places).binary(Binary::And, isLeft), best.reshape(column),
            index.reshape(column)};
  };
  const Values picked = addScan(b, scan, {filled(b, rows->shape(), 1, DType::Bool)}, pick);
  return ranking.results(Expr(b, picked[1]).transpose({1, 0}), Expr(b, picked[2]).transpose({1, 0}));
}

// Batcher's bitonic sort, in the form whose exchanges all go one way, so that it needs no padding to a power of two.
// Blocks of `size` are merged: first each element meets its mirror image, then its like in the other half of ever
// shorter spans. Among equal elements the lower index wins.
Values sortByExchanges(Builder& b, const Node& node, const Refusal& refusal) {
  if (!node.as<TopK>()->largest || !isLastResort(refusal)) return {};
  const Ranking ranking(b, node);
  const Dim& length = ranking.rows->dim(1);
  const Expr places = iota(b, length);

  enum Variable : uint8_t { Elements, Indices, Size, Span };
  const auto isUnsorted = [&](Builder& inner, const Values& now) -> Value* {
    return Expr(inner, now[Size]).binary(Binary::Less, sizeScalar(inner, 2 * length, DType::Int32));
  };
  const auto exchange = [&](Builder& inner, const Values& now) -> Values {
    const Expr place(inner, places);
    const Expr size(inner, now[Size]);
    const Expr span(inner, now[Span]);
    const Expr half = span.binary(Binary::FloorDiv, 2);
    const Expr start = place.binary(Binary::FloorDiv, span) * span;
    const Expr mirrored = start + (start + (span - 1) - place);
    const Expr across = (place - start).binary(Binary::Less, half).select(place + half, place - half);
    const Expr wanted = span.binary(Binary::Equal, size).select(mirrored, across);
    const Expr partner = wanted.binary(Binary::Less, sizeScalar(inner, length, DType::Int32)).select(wanted, place);

    const Expr other = Expr(inner, now[Elements]).apply(Gather{1}, {partner});
    const Expr otherIndex = Expr(inner, now[Indices]).apply(Gather{1}, {partner});
    const Expr winsTie =
        other.binary(Binary::Equal, now[Elements]).binary(Binary::And, otherIndex.binary(Binary::Less, now[Indices]));
    const Expr otherIsFirst = other.binary(Binary::Greater, now[Elements]).binary(Binary::Or, winsTie);
    const Expr swaps = otherIsFirst.binary(Binary::Xor, partner.binary(Binary::Less, place));

    const Expr isMerged = span.binary(Binary::Equal, 2);
    return {swaps.select(other, now[Elements]), swaps.select(otherIndex, now[Indices]), isMerged.select(size * 2, size),
            isMerged.select(size * 2, half)};
  };
  const Expr two = places.like(2);
  const Values sorted =
      addDoWhile(b, {ranking.rows, places.broadcast(ranking.rows->shape()), two, two}, isUnsorted, exchange);
  const auto leading = [&](Variable variable) { return Expr(b, sorted[variable]).narrow(1, 0, ranking.op.count); };
  return ranking.results(leading(Elements), leading(Indices));
}

// For each place from 0 to the end of the vector, how many elements before it are true.
Expr countsBefore(const Expr& isSet) {
  Builder& b = isSet.builder();
  const Expr own = concat(b, {filled(b, {1}, 0, DType::Int32), isSet.cast(DType::Int32)}, 0);
  const Expr places = iota(b, own->dim(0));

  enum Variable : uint8_t { Counts, Distance };
  const auto isPartial = [&](Builder& inner, const Values& now) -> Value* {
    return Expr(inner, now[Distance]).binary(Binary::Less, sizeScalar(inner, isSet->dim(0), DType::Int32));
  };
  const auto addEarlier = [&](Builder& inner, const Values& now) -> Values {
    const Expr counts(inner, now[Counts]);
    const Expr distance(inner, now[Distance]);
    const Expr place(inner, places);
    return {counts + counts.apply(Gather(), {place - place.binary(Binary::Min, distance)}), distance * 2};
  };
  return {b, addDoWhile(b, {own, own.like(1)}, isPartial, addEarlier)[Counts]};
}

// For each number, the last place in an ascending vector whose element is at most that. The first element must be.
Expr lastAtMost(const Expr& ascending, const Expr& numbers) {
  Builder& b = ascending.builder();
  enum Variable : uint8_t { Places, Candidates };
  const auto isOpen = [&](Builder& inner, const Values& now) -> Value* {
    return Expr(inner, now[Candidates]).binary(Binary::Greater, 1);
  };
  const auto bisect = [&](Builder& inner, const Values& now) -> Values {
    const Expr candidates(inner, now[Candidates]);
    const Expr half = candidates.binary(Binary::FloorDiv, 2);
    const Expr middle = Expr(inner, now[Places]) + half;
    const Expr fits = Expr(inner, ascending).apply(Gather(), {middle}).binary(Binary::LessEqual, numbers);
    return {fits.select(middle, now[Places]), candidates - half};
  };
  const Values start{filled(b, numbers->shape(), 0, DType::Int32), sizeScalar(b, ascending->dim(0), DType::Int32)};
  return {b, addDoWhile(b, start, isOpen, bisect)[Places]};
}

// True element number k is at the last place that has only k before it.
Values findByBisection(Builder& b, const Node& node, const Refusal& refusal) {
  const Shape& shape = node.input()->shape();
  if (shape.empty() || !isLastResort(refusal)) return {};
  const Dim length = elementCount(shape);
  const Expr counts = countsBefore(Expr(b, node.input()).reshape({length}));
  const Dim found = max(b.readSizes(counts.reduce(Reduce::Max, {0}))[0], 0);

  // One search too many keeps the tensors from being empty.
  Expr places = lastAtMost(counts, iota(b, found + 1));
  Values coordinates;
  for (const Dim& size : stridesOf(shape)) {
    const Expr stride = sizeScalar(b, max(size, 1), DType::Int32);
    const Expr coordinate = size == 1 ? places : places.binary(Binary::FloorDiv, stride);
    coordinates.push_back(coordinate);
    places = places - coordinate * stride;
  }
  return {stack(b, coordinates, 1).narrow(0, 0, found).cast(DType::Int64)};
}

}  // namespace

std::vector<Lowering> searchingLowerings() {
  return {{"pick-one-by-one", &kindOf<TopK>, Limit::Op, pickOneByOne},
          {"sort-by-exchanges", &kindOf<TopK>, Limit::Op, sortByExchanges},
          {"find-by-bisection", &kindOf<NonZero>, Limit::Op, findByBisection}};
}

}  // namespace ferry
