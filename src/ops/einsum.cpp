#include "ops/einsum.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry {
namespace {

// An axis is labelled by its letter, or within an ellipsis by a number below `ellipsisEnd`, counted from the right.
constexpr int64_t ellipsisEnd = maximumRank;
constexpr int64_t labelCount = 128;

Ints among(Ints labels, const Ints& others) {
  std::erase_if(labels, [&](int64_t label) { return !contains(others, label); });
  return labels;
}

Ints without(Ints labels, const Ints& others) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label); });
  return labels;
}

Ints parseLabels(std::string_view term, int64_t ellipsisRank) {
  const size_t dots = term.find("...");
  Ints labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      labels = joined(std::move(labels), sequence(ellipsisEnd - ellipsisRank, ellipsisEnd));
      i += 2;
    } else if ((term[i] | ' ') >= 'a' && (term[i] | ' ') <= 'z') {
      labels.push_back(term[i]);
    } else {
      invalid("its equation has the faulty term '", term, "'");
    }
  }
  return labels;
}

struct Equation {
  Equation(std::string equation, Operands types) {
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    std::string_view rest = std::string_view(equation).substr(0, arrow);
    if (std::ranges::count(rest, ',') + 1 != static_cast<ptrdiff_t>(types.size()))
      invalid("its equation does not suit ", types.size(), " inputs");
    sizes.fill(1);
    for (const Type& type : types) {
      const std::string_view term = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(term.size() + 1, rest.size()));
      addOperand(term, type);
    }
    Ints all;
    for (const Ints& labels : operands) all = joined(std::move(all), labels);
    result = among(sequence(0, ellipsisEnd), all);
    if (arrow != std::string::npos) result = parseLabels(equation.substr(arrow + 2), std::ssize(result));
    for (int64_t letter = 'A'; letter <= 'z' && arrow == std::string::npos; ++letter)
      if (std::ranges::count(all, letter) == 1) result.push_back(letter);
    for (const int64_t label : result)
      if (!contains(all, label) || std::ranges::count(result, label) > 1) invalid("its equation has a faulty result");
  }

  void addOperand(std::string_view term, const Type& type) {
    const Ints& labels =
        operands.emplace_back(parseLabels(term, std::max<int64_t>(type.rank() + 3 - std::ssize(term), 0)));
    if (std::ssize(labels) != type.rank()) invalid("the term '", term, "' does not suit the shape ", type.shape());
    for (size_t axis = 0; axis < labels.size(); ++axis)
      sizes.at(labels[axis]) = broadcast(sizes.at(labels[axis]), type.shape()[axis]);
  }

  Shape resultShape() const { return permuted(Shape(sizes.begin(), sizes.end()), result); }

  std::vector<Ints> operands;
  Ints result;
  std::array<Dim, labelCount> sizes;
};

struct Term {
  Ints axesOf(const Ints& wanted) const {
    Ints axes;
    for (const int64_t label : wanted) axes.push_back(std::ranges::find(labels, label) - labels.begin());
    return axes;
  }

  Shape sizesOf(const Ints& wanted) const { return permuted(value->shape(), axesOf(wanted)); }

  // With the axes of `order`; those that it lacks get size 1.
  Expr arranged(const Ints& order) const {
    const Ints added = Term{value, order}.axesOf(without(order, labels));
    return value.transpose(axesOf(among(order, labels))).unsqueeze(added);
  }

  Term summedTo(const Ints& kept) const {
    const Ints axes = axesOf(without(labels, kept));
    return axes.empty() ? *this : Term{value.reduce(Reduce::Sum, axes, false), among(labels, kept)};
  }

  Expr value;
  Ints labels;
};

// Axes of size 1 go, since they only broadcast, and a repeated label takes the diagonal.
Term simplified(Expr value, const Ints& labels) {
  Ints kept = sequence(0, value->rank());
  std::erase_if(kept, [&](int64_t axis) { return value->dim(axis) == 1; });
  Term term{value.squeeze(without(sequence(0, value->rank()), kept)), permuted(labels, kept)};
  for (int64_t axis = std::ssize(kept) - 1; axis > 0; --axis) {
    const int64_t first = term.axesOf({term.labels[axis]})[0];
    if (first == axis) continue;
    Shape merged = term.value->shape();
    const Dim size = unify(merged[first], merged[axis]);
    merged[first] = size * size;
    merged.erase(merged.begin() + axis);
    term.labels.erase(term.labels.begin() + axis);
    const Expr diagonal = iota(value.builder(), size) * sizeScalar(value.builder(), size + 1, DType::Int32);
    term.value = term.value.transpose(movingAxis(term.value->rank(), axis, first + 1))
                     .apply(Reshape{merged})
                     .apply(Gather{first}, {diagonal});
  }
  return term;
}

// [batch..., first, second], where each of the two merges its axes.
Expr asMatrices(const Term& term, const Ints& batch, const Ints& first, const Ints& second) {
  const Shape shape =
      joined(term.sizesOf(batch), {elementCount(term.sizesOf(first)), elementCount(term.sizesOf(second))});
  return term.arranged(joined(joined(batch, first), second)).apply(Reshape{shape});
}

Term multiplied(Term a, Term b, const Ints& kept) {
  a = a.summedTo(joined(kept, b.labels));
  b = b.summedTo(joined(kept, a.labels));
  const Ints summed = without(a.labels, kept);
  const Ints columns = without(b.labels, a.labels);
  if (summed.empty()) {
    const Ints labels = joined(a.labels, columns);
    return {a.arranged(labels) * b.arranged(labels), labels};
  }
  const Ints batch = without(among(a.labels, b.labels), summed);
  const Ints rows = without(a.labels, b.labels);
  const bool endsInSum = contains(summed, b.labels.back());
  const Expr right = endsInSum ? asMatrices(b, batch, columns, summed) : asMatrices(b, batch, summed, columns);
  const Expr products = asMatrices(a, batch, rows, summed).apply(MatMul{.transposeB = endsInSum}, {right});
  const Shape shape =
      joined(joined(part(products->shape(), 0, std::ssize(batch)), a.sizesOf(rows)), b.sizesOf(columns));
  return {products.apply(Reshape{shape}), joined(joined(batch, rows), columns)};
}

}  // namespace

Type Einsum::infer(Operands operands) const {
  checkAlike(operands, 1, allOperands);
  return operands[0].withShape(Equation(equation, operands).resultShape());
}

Value* Einsum::decompose(Builder& b, const Values& inputs) const {
  const Equation parsed(equation, typesOf(inputs));
  Term total = simplified({b, inputs[0]}, parsed.operands[0]);
  for (size_t i = 1; i < inputs.size(); ++i) {
    Ints kept = parsed.result;
    for (size_t later = i + 1; later < inputs.size(); ++later) kept = joined(std::move(kept), parsed.operands[later]);
    total = multiplied(total, simplified({b, inputs[i]}, parsed.operands[i]), kept);
  }
  return total.summedTo(parsed.result).arranged(parsed.result);
}

std::vector<Op> einsumOps() { return {Einsum()}; }

}  // namespace ferry
