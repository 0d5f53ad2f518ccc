#include "ir/op.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {
namespace {

std::span<Dim> dimsOf(const Field& field) {
  if (field.kind == Field::Kind::Dim) return {&field.as<Dim>(), 1};
  if (field.kind == Field::Kind::Shape) return field.as<Shape>();
  return {};
}

}  // namespace

const Type& Operands::operator[](size_t index) const {
  if (index >= types_.size()) invalid("it has ", types_.size(), " inputs and needs at least ", index + 1);
  return types_[index];
}

Op::Op(const OpKind& kind, const void* attributes) : kind_(&kind), attributes_(kind.clone(attributes)) {}

std::string_view Op::label() const { return kind_->label ? kind_->label(attributes_.get()) : kind_->name; }

Values Op::decompose(Builder& builder, const Values& inputs) const {
  Values results = kind_->decompose ? kind_->decompose(attributes_.get(), builder, inputs) : Values();
  if (std::ranges::count(results, nullptr) > 0) results.clear();
  return results;
}

std::optional<Alignment> Op::alignment(Operands operands) const {
  if (!kind_->alignment || !std::ranges::all_of(operands, &Type::isRanked)) return std::nullopt;
  return kind_->alignment(attributes_.get(), operands);
}

std::optional<Shape> Op::evaluateSizes(SizeTensors inputs) const {
  return kind_->evaluateSizes ? kind_->evaluateSizes(attributes_.get(), inputs) : std::nullopt;
}

Traits Op::traits() const {
  Traits traits = kind_->traits ? kind_->traits(attributes_.get()) : Traits();
  traits.onlyMoves |= kind_->moves > 0;
  return traits;
}

bool Op::holdsData(size_t slot) const {
  const Traits known = traits();
  return slot != known.indexSlot && slot != known.conditionSlot;
}

std::vector<Field> Op::fields() const {
  Fields fields;
  if (kind_->fields) kind_->fields(attributes_.get(), fields);
  return fields.list();
}

Op Op::edited(const std::function<void(const Field&)>& change) const {
  Op copy(*kind_, attributes_.get());
  for (const Field& field : copy.fields()) change(field);
  return copy;
}

Shape Op::symbols() const {
  Shape found;
  for (const Field& field : fields())
    for (const Dim& dim : dimsOf(field)) dim.collectSymbols(found);
  return found;
}

Op Op::substituted(const std::function<Dim(const Dim&)>& valueOf) const {
  return edited([&](const Field& field) {
    for (Dim& dim : dimsOf(field)) dim = dim.substituted(valueOf);
  });
}

Op Op::regrouped(const std::vector<Ints>& groups) const {
  return edited([&](const Field& field) { regroup(field, groups); });
}

Op Op::reordered(const Ints& permutation) const {
  std::vector<Ints> groups;
  for (const int64_t axis : permutation) groups.push_back({axis});
  return regrouped(groups);
}

bool Op::operator==(const Op& other) const {
  return kind_ == other.kind_ && label() == other.label() &&
         std::ranges::equal(fields(), other.fields(), holdEqualValues);
}

}  // namespace ferry
