#include "passes/sizes.h"

#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

using Form = Dim::Form;

constexpr size_t mostRecentVectors = 64;

int64_t staticTermOf(const Dim& dim) { return dim.form() == Form::Sum ? dim.operands().back().valueOr(0) : 0; }

int64_t staticFactorOf(const Dim& dim) {
  const auto factor = std::ranges::find_if(dim.operands(), &Dim::isStatic);
  return dim.form() == Form::Product && factor != dim.operands().end() ? factor->value() : 1;
}

}  // namespace

Tensor saturatedSizes(Ints numbers, DType dtype) {
  if (dtype == DType::Int32)
    for (int64_t& number : numbers) number = std::clamp<int64_t>(number, INT32_MIN, INT32_MAX);
  return Tensor::ofInts(dtype, {std::ssize(numbers)}, numbers);
}

SizeComputer::SizeComputer(Graph& graph, const Target& target, DType type, const LegaliseSizes& legalise)
    : graph_(graph), target_(target), type_(type), legalise_(legalise) {
  for (Value* input : graph.inputs()) notice(input);
}

void SizeComputer::notice(const Node& node) {
  for (Value* output : node.outputs()) notice(output);
}

// The latest sighting wins: an earlier one may lie between ops that the runtime would fuse.
void SizeComputer::notice(Value* value) {
  if (!value->type().isRanked()) return;
  for (int64_t axis = 0; axis < value->rank(); ++axis) {
    const Dim& dim = value->dim(axis);
    if (dim.isStatic() || dim.isSymbol()) continue;
    const int64_t excess = staticTermOf(dim);
    const Dim formula = dim - excess;
    const bool isPolynomial = formula.isSymbol() || formula.form() == Form::Sum || formula.form() == Form::Product;
    if (!isPolynomial) sightings_.insert_or_assign(formula, Sighting{{value, axis}, excess});
  }
}

Value* SizeComputer::compute(Node& user, const Shape& elements, DType dtype, const Ints& shape) {
  user_ = &user;
  Value* sizes = isStatic(elements) ? literal(fixedSizes(elements), dtype) : vectorOf(elements);
  if (sizes->shape() != shapeOf(shape)) sizes = add(Reshape{shapeOf(shape)}, {sizes});
  return sizes->dtype() == dtype ? sizes : add(Cast{dtype}, {sizes});
}

Value* SizeComputer::add(const Op& op, const Values& inputs) {
  Builder b(graph_, user_);
  b.origin = user_->origin;
  Value* result = b.add(op, inputs);
  if (result->producer())
    if (const std::vector<Problem> problems = legalise_(*result->producer()); !problems.empty())
      unsupported("its sizes cannot be computed at run time (", problems[0].reason, "); ", option("inputShapes"),
                  " would fix them");
  return result->current();
}

Value* SizeComputer::literal(const Ints& values, DType dtype) {
  return graph_.addConstant(saturatedSizes(values, dtype));
}

Value* SizeComputer::vectorOf(const Shape& elements) {
  if (elements.size() == 1) return scalarOf(elements[0]);
  for (const auto& [known, value] : recentVectors_)
    if (known == elements) return value;
  for (const Values* candidates : {&graph_.inputs(), &user_->inputs()})
    for (Value* candidate : *candidates)
      if (candidate->type().isRanked() && candidate->shape() == elements) return sizesIn(candidate);

  Values parts;
  for (auto next = elements.begin(); next != elements.end();) {
    const auto dynamic = std::find_if_not(next, elements.end(), std::mem_fn(&Dim::isStatic));
    parts.push_back(dynamic == next ? scalarOf(*next) : literal(fixedSizes({next, dynamic}), type_));
    next = std::max(dynamic, next + 1);
  }
  if (recentVectors_.size() == mostRecentVectors) recentVectors_.erase(recentVectors_.begin());
  return recentVectors_.emplace_back(elements, add(Concat(), parts)).second;
}

Value* SizeComputer::scalarOf(const Dim& dim) {
  if (dim.isStatic()) return literal({dim.value()}, type_);
  if (const auto known = scalars_.find(dim); known != scalars_.end()) return known->second;
  return scalars_[dim] = evaluate(dim);
}

Value* SizeComputer::evaluate(const Dim& dim) {
  const int64_t staticTerm = staticTermOf(dim);
  if (const auto seen = sightings_.find(dim - staticTerm); seen != sightings_.end()) {
    Value* size = read(seen->second.anchor);
    const int64_t missing = staticTerm - seen->second.excess;
    return missing == 0 ? size : add(Binary{Binary::Add}, {size, scalarOf(missing)});
  }
  const Shape& operands = dim.operands();
  const auto chain = [&](Binary::Kind kind) {
    Value* result = scalarOf(operands[0]);
    for (size_t i = 1; i < operands.size(); ++i) result = add(Binary{kind}, {result, scalarOf(operands[i])});
    return result;
  };
  switch (dim.form()) {
    case Form::Sum: return chain(Binary::Add);
    case Form::Product: return chain(Binary::Mul);
    case Form::Min: return chain(Binary::Min);
    case Form::Max: return chain(Binary::Max);
    case Form::FloorDiv: return divide(operands[0], operands[1]);
    case Form::Less: return add(Cast{type_}, {chain(Binary::Less)});
    case Form::Broadcast: return scalarOf(Dim::make(Form::Max, operands) * min(Dim::make(Form::Min, operands), 1));
    case Form::Static:
    case Form::Symbol: break;
  }
  const std::optional<Anchor> anchor = findAnchor(graph_, user_, dim);
  ensure(anchor.has_value(), "no tensor reveals the size ", dim, " that ", user_->op().label(), " needs");
  return read(*anchor);
}

// A change of rate, as in n * 160 / 441, can overflow on the way to a modest size. So n is divided first:
// (n * factor + offset) / d is n / d * factor + (n % d * factor + offset) / d.
Value* SizeComputer::divide(const Dim& dividend, const Dim& divisor) {
  constexpr int64_t harmless = 4;  // times the largest size, it is within int32
  const int64_t offset = staticTermOf(dividend);
  const int64_t factor = staticFactorOf(dividend - offset);
  const int64_t d = divisor.valueOr(0);
  if (type_ == DType::Int64 || std::abs(factor) <= harmless || d <= harmless)
    return quotient({scalarOf(dividend), scalarOf(divisor)}, dividend.lowerBound() >= 0 && divisor.lowerBound() >= 0);
  if (!provablyAtMost(Dim(std::abs(factor)) * d + std::abs(offset), INT32_MAX))
    unsupported("the size ", floorDiv(dividend, divisor), " cannot be computed in 32 bits; ", option("inputShapes"),
                " would fix it");
  const Dim n = floorDiv(dividend - offset, factor);
  const Dim whole = floorDiv(n, d);
  Value* rest = add(Binary{Binary::Mul}, {scalarOf(n - whole * d), scalarOf(factor)});
  if (offset != 0) rest = add(Binary{Binary::Add}, {rest, scalarOf(offset)});
  return add(Binary{Binary::Add}, {scalarOf(whole * factor), quotient({rest, scalarOf(d)}, factor > 0 && offset >= 0)});
}

// Where flooring and truncating agree, take whichever the target has.
Value* SizeComputer::quotient(const Values& operands, bool isNonNegative) {
  Node* trial = graph_.addNode(Binary{Binary::FloorDiv}, operands, {}, {operands[0]->type()}, user_);
  const bool truncates = isNonNegative && target_.verdictOn(*trial);
  graph_.erase(trial);
  return add(Binary{truncates ? Binary::Div : Binary::FloorDiv}, operands);
}

Value* SizeComputer::read(const Anchor& anchor) {
  Value* sizes = sizesIn(anchor.value);
  return sizes->dim(0) == 1 ? sizes : add(Slice{{anchor.index}, {1}, {1}}, {sizes});
}

// A tensor's shape or, behind ReadSizes, its elements.
Value* SizeComputer::sizesIn(Value* anchor) {
  Value*& sizes = anchorSizes_[anchor->id()];
  if (sizes) return sizes;
  if (!anchor->producedBy<ReadSizes>()) return sizes = add(ShapeOf{type_}, {anchor});
  sizes = anchor->producer()->input();
  if (sizes->producedBy<Cast>() && sizes->producer()->input()->element() == DType::Int32 && type_ == DType::Int32)
    sizes = sizes->producer()->input();
  if (sizes->rank() != 1) sizes = add(Reshape{{elementCount(sizes->shape())}}, {sizes});
  if (sizes->dtype() == DType::Int64) {
    sizes = add(Binary{Binary::Min}, {sizes, literal({INT32_MAX}, DType::Int64)});
    sizes = add(Binary{Binary::Max}, {sizes, literal({INT32_MIN}, DType::Int64)});
  }
  if (sizes->dtype() != type_) sizes = add(Cast{type_}, {sizes});
  return sizes;
}

}  // namespace ferry
