// Ops that pick or place elements by index. Only those of Python's brackets may count from the end.
#include "ops/indexing.h"

#include <algorithm>

#include "formats/pytorch/ops/table.h"

namespace ferry::pytorch {
namespace {

bool isMask(const Value* index) { return index && (index->dtype() == DType::Bool || index->dtype() == DType::UInt8); }

// What stands between the brackets in x[:, i, :, j]. A mask is the coordinates at which it is true.
struct Brackets {
  explicit Brackets(const Reading& n) {
    int64_t axis = 0;
    for (Value* given : n.list("indices")) {
      if (!given) ++axis;
      for (Value* index : !given ? Values() : isMask(given) ? coordinatesWhere({n.b, given}) : Values{given}) {
        axes.push_back(axis++);
        indices.push_back(index);
        shape = broadcastShapes(shape, index->shape());
      }
    }
    if (axes.empty() || axis > n[0]->rank()) invalid("its indices do not suit ", n[0]->type());
    order = axes;
    for (int64_t other = 0; other < n[0]->rank(); ++other)
      if (!contains(axes, other)) order.push_back(other);

    // The indices' axes take the place of the indexed ones if those are neighbours, and otherwise come first.
    const auto count = std::ssize(shape);
    const int64_t before = axes.back() - axes[0] + 1 == std::ssize(axes) ? axes[0] : 0;
    const int64_t rank = n[0]->rank() - std::ssize(axes) + count;
    resultOrder = joined(joined(sequence(count, count + before), sequence(0, count)), sequence(count + before, rank));
  }

  Expr coordinates(Builder& b) const {
    Values columns;
    for (Value* index : indices) columns.push_back(Expr(b, index).cast(DType::Int32).broadcast(shape));
    return stack(b, columns, -1);
  }

  Ints axes;
  Values indices;
  Shape shape;       // that the indices broadcast to
  Ints order;        // of the operand's axes, with the indexed ones first
  Ints resultOrder;  // from the axes that a GatherNd gives to PyTorch's
};

Expr index(const Reading& n) {
  const Brackets at(n);
  if (at.axes.size() == 1) return n[0].apply(Gather{.axis = at.axes[0], .wraps = true}, at.indices);
  return n[0].transpose(at.order).apply(GatherNd{.wraps = true}, {at.coordinates(n.b)}).transpose(at.resultOrder);
}

// x[:, mask] = value needs no coordinates, and so no size that depends on the data. Null for other indices.
Value* maskAmong(const Reading& n, const Values& indices) {
  if (std::ranges::count(indices, nullptr) + 1 != std::ssize(indices)) return nullptr;
  const auto place = std::ranges::find_if(indices, isMask);
  if (place == indices.end()) return nullptr;
  const int64_t end = place - indices.begin() + (*place)->rank();
  const int64_t rest = n[0]->rank() - end;
  const Shape values = padded(n["values"]->shape(), n[0]->rank() - (*place)->rank() + 1);
  if (rest < 0 || elementCount(part(values, 0, std::ssize(values) - rest)) != 1) return nullptr;
  return Expr(n.b, *place).cast(DType::Bool).reshape(joined((*place)->shape(), Shape(rest, 1)));
}

Expr withoutLeadingOnes(const Expr& x) {
  int64_t count = 0;
  while (count < x->rank() && x->dim(count) == 1) ++count;
  return x.squeeze(sequence(0, count));
}

Expr indexPut(const Reading& n) {
  const Expr values = withoutLeadingOnes(n.promoted("values"));
  const bool accumulates = n.flag("accumulate");
  if (Value* mask = maskAmong(n, n.list("indices")))
    return Expr(n.b, mask).select(accumulates ? n[0] + values : values, n[0]);
  const Brackets at(n);
  const Expr x = n[0].transpose(at.order);
  const Shape picked = joined(at.shape, part(x->shape(), std::ssize(at.axes), x->rank()));
  const Expr updates = expanded(values, permuted(picked, at.resultOrder)).transpose(inverse(at.resultOrder));
  const ScatterNd scatter{accumulates ? Combine::Add : Combine::Replace, true};
  return x.apply(scatter, {at.coordinates(n.b), updates}).transpose(inverse(at.order));
}

// index_add, index_copy and index_fill
Expr putAlongAxis(const Reading& n) {
  const int64_t axis = n.axis("dim");
  const Ints order = movingAxis(n[0]->rank(), axis, 0);
  const Expr positions = n["index"].reshape({-1, 1});
  Shape shape = n[0]->shape();
  shape[axis] = positions->dim(0);
  const Expr updates = expanded(n.find("alpha") ? n.promoted(3) * n.promoted("alpha") : n.promoted(3), shape);
  const ScatterNd scatter{n.variant<Combine>(), n.find("value") != nullptr};
  return n[0].transpose(order).apply(scatter, {positions, updates.transpose(order)}).transpose(inverse(order));
}

Expr takeAlongDim(const Reading& n) {
  if (!n.find("dim")) return n[0].reshape({-1}).apply(Gather(), {n[1].reshape({-1})});
  const int64_t axis = n.axis("dim");
  const auto grown = [&](const Expr& x, const Expr& other) {
    Shape shape = padded(other->shape(), n[0]->rank());
    shape[axis] = 1;
    return x.broadcast(shape);
  };
  return grown(n[0], n[1]).apply(GatherElements{axis, true}, {grown(n[1], n[0])});
}

// The source may be larger than the indices.
Expr scatter(const Reading& n) {
  enum class Reduction : uint8_t { Sum, Add, Mean, Prod, Multiply, Min, Max };
  constexpr Combine combines[] = {Combine::Add, Combine::Add, Combine::Add, Combine::Mul,
                                  Combine::Mul, Combine::Min, Combine::Max};
  const auto reduction = n.choice<Reduction>("reduce", {"sum", "add", "mean", "prod", "multiply", "amin", "amax"});
  const Combine combine = n.has("reduce") ? combines[static_cast<int>(reduction)] : n.variant<Combine>();
  const Expr indices = n["index"];
  const auto scattered = [&](const Expr& x, Combine how, Expr source) {
    for (int64_t axis = 0; axis < source->rank(); ++axis) source = source.narrow(axis, 0, indices->dim(axis));
    return x.apply(ScatterElements{n.axis("dim"), how}, {indices, source.broadcast(indices->shape())});
  };
  const Expr source = n.promoted(3);
  const bool includesSelf = n.flag("include_self", true);
  // Any one of its updates is a start for a minimum or a maximum.
  const Expr start = combine == Combine::Add ? source.like(0) : combine == Combine::Mul ? source.like(1) : source;
  const Expr y = scattered(includesSelf ? n[0] : scattered(n[0], Combine::Replace, start), combine, source);
  if (reduction != Reduction::Mean) return y;
  const Expr counts = scattered(filled(n.b, y->shape(), includesSelf ? 1 : 0, y->dtype()), Combine::Add, y.like(1));
  return y.binary(isFloat(y->dtype()) ? Binary::Div : Binary::FloorDiv, counts.binary(Binary::Max, 1.0));
}

Expr maskedScatter(const Reading& n) {
  const Expr mask = n["mask"].broadcast(n[0]->shape());
  // Position 0 is for the elements before the first that is written, since the source may be empty.
  const Expr positions = mask.cast(DType::Int32).reshape({-1}).apply(CumSum());
  const Expr source = n["source"].reshape({-1}).pad({1}, {0});
  return mask.select(source.apply(Gather(), {positions}).reshape(mask->shape()), n[0]);
}

Expr maskedSelect(const Reading& n) {
  const Expr positions = n[1].broadcast(n[0]->shape()).reshape({-1}).apply(NonZero()).squeeze({1});
  return n[0].broadcast(n[1]->shape()).reshape({-1}).apply(Gather(), {positions});
}

Expr oneHot(const Reading& n) {
  const Dim depth = n.size("num_classes", -1);
  if (depth == -1) unsupported("it takes the number of classes from the data; give num_classes");
  return n[0].apply(OneHot{n[0]->rank(), depth}, {n[0].like(1), n[0].like(0)});
}

// Counts the boundaries below each element. The variant is the position of the boundaries.
Expr searchSorted(const Reading& n) {
  const auto place = n.variant<size_t>();
  const DType common = commonType(n);
  const bool isRight = n.choice<bool>("side", {"left", "right"});
  const Expr boundaries = n[place]->rank() > 1 ? n[place].unsqueeze({-2}) : n[place];
  const Expr isBelow = boundaries.cast(common).binary(n.flag("right") || isRight ? Binary::LessEqual : Binary::Less,
                                                      n[1 - place].cast(common).unsqueeze({-1}));
  n.find("out_int32");
  return isBelow.cast(DType::Int32).reduce(Reduce::Sum, {-1}, false);
}

}  // namespace

Values coordinatesWhere(const Expr& mask) {
  const Expr rows = mask.cast(DType::Bool).apply(NonZero());
  Values columns;
  for (int64_t axis = 0; axis < mask->rank(); ++axis) columns.push_back(rows.narrow(1, axis, 1).squeeze({1}));
  return columns;
}

Rows indexingRows() {
  static const Row rows[] = {
      {"index", index},
      {"index_put", indexPut},
      {"index_select", [](const Reading& n) { return n[0].apply(Gather{n.axis("dim")}, {n["index"].reshape({-1})}); }},
      {"index_add", putAlongAxis, static_cast<int>(Combine::Add)},
      {"index_copy index_fill", putAlongAxis, static_cast<int>(Combine::Replace)},
      {"embedding", [](const Reading& n) { return n[0].apply(Gather(), {n[1]}); }},
      {"gather", [](const Reading& n) { return n[0].apply(GatherElements{n.axis("dim")}, {n["index"]}); }},
      {"take_along_dim", takeAlongDim},
      {"scatter scatter_reduce", scatter, static_cast<int>(Combine::Replace)},
      {"scatter_add", scatter, static_cast<int>(Combine::Add)},
      {"masked_scatter", maskedScatter},
      {"masked_select", maskedSelect},
      {"nonzero argwhere", [](const Reading& n) { return n[0].cast(DType::Bool).apply(NonZero()); }},
      {"nonzero_numpy", [](const Reading& n) { return coordinatesWhere(n[0]); }},
      {"one_hot", oneHot},
      {"searchsorted", searchSorted, 0},
      {"bucketize", searchSorted, 1},
  };
  return rows;
}

}  // namespace ferry::pytorch
