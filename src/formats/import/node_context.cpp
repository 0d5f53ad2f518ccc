#include "formats/import/node_context.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry {
namespace {

std::string labelOf(Parameter parameter) {
  return parameter.name.empty() ? text("input number ", parameter.index.value_or(0) + 1) : std::string(parameter.name);
}

[[noreturn]] void rejectAbsence(Parameter parameter) {
  invalid(parameter.index ? "it lacks its " : "it lacks the attribute ", labelOf(parameter));
}

template <class Number>
Number onlyOne(const std::vector<Number>& numbers, Parameter parameter) {
  if (numbers.size() != 1) invalid("its ", labelOf(parameter), " holds ", numbers.size(), " numbers instead of one");
  return numbers[0];
}

bool holdsEverySize(DType dtype) { return isFloat(dtype) ? byteSize(dtype) >= 4 : dtype == DType::Int64; }

// Exporters concatenate known sizes with ones that they compute, even in floats. Reading each part on its own keeps
// the known ones known.
Shape sizesIn(const Expr& x) {
  if (x->isQuantized()) return sizesIn(x.apply(Reinterpret{x->dtype()}));
  Value* source = x;
  while (source->producedBy<Cast>() && holdsEverySize(source->dtype())) source = source->producer()->input();
  if (const std::optional<Shape> known = knownSizes(source)) return *known;
  if (!source->producedBy<Concat>() || source->rank() != 1)
    return x.builder().readSizes(isFloat(x->dtype()) ? x.cast(DType::Int32) : x);
  Shape sizes;
  for (Value* part : source->producer()->inputs()) sizes = joined(std::move(sizes), sizesIn({x.builder(), part}));
  return sizes;
}

Dim asExtent(const Dim& size, Parameter parameter) {
  if (size.upperBound() < 0) invalid("its ", labelOf(parameter), " holds the negative size ", size);
  return size.lowerBound() <= INT32_MIN ? max(size, 0) : size;
}

}  // namespace

NodeContext::NodeContext(Builder& b, Values inputs, const NodeAttributes& attributes, size_t outputCount, int variant)
    : b(b), attributes(attributes), outputCount(outputCount), inputs_(std::move(inputs)), variant_(variant) {}

Value* NodeContext::optional(size_t index) const {
  inputsAskedFor_ = std::max(inputsAskedFor_, index + 1);
  return index < inputs_.size() ? inputs_[index] : nullptr;
}

const Values& NodeContext::inputs() const {
  inputsAskedFor_ = inputs_.size();
  return inputs_;
}

const Constant& NodeContext::constant(Parameter operand) const {
  const Expr x = (*this)[operand.index.value_or(inputs_.size())];
  if (x->constant()) return *x->constant();
  // This refusal names the axes that would make it one.
  if (const std::optional<Shape> sizes = knownSizes(x)) fixedSizes(*sizes);
  unsupported("its ", labelOf(operand), " must be a constant, but is only known at run time");
}

bool NodeContext::has(Parameter parameter) const {
  return (parameter.index && optional(*parameter.index)) ||
         (!parameter.name.empty() && attributes.isSet(parameter.name));
}

bool NodeContext::hasData(size_t index) const {
  const Value* input = optional(index);
  return input && !(input->constant() && input->constant()->count() == 0);
}

const NodeAttribute* NodeContext::attributeFor(Parameter parameter) const {
  const NodeAttribute* attribute = parameter.name.empty() ? nullptr : attributes.read(parameter.name);
  return parameter.index && optional(*parameter.index) ? nullptr : attribute;
}

Ints NodeContext::ints(Parameter parameter, Ints fallback) const {
  if (const NodeAttribute* attribute = attributeFor(parameter)) {
    if (!attribute->integers.empty()) return attribute->integers;
    if (!attribute->reals.empty() || !attribute->texts.empty()) invalid("its ", parameter.name, " is not an integer");
    return fallback;
  }
  const Value* operand = parameter.index ? optional(*parameter.index) : nullptr;
  if (!operand || (operand->type().isStatic() && elementCount(operand->shape()) == 0)) return fallback;
  return constant(parameter).ints();
}

std::vector<double> NodeContext::reals(Parameter parameter) const {
  const NodeAttribute* attribute = attributeFor(parameter);
  if (!attribute) return has(parameter) ? constant(parameter).reals() : std::vector<double>();
  if (!attribute->reals.empty()) return attribute->reals;
  if (attribute->integers.empty() && !attribute->texts.empty()) invalid("its ", parameter.name, " is not a number");
  return {attribute->integers.begin(), attribute->integers.end()};
}

int64_t NodeContext::integer(Parameter parameter, std::optional<int64_t> fallback) const {
  const Ints numbers = ints(parameter);
  if (!numbers.empty()) return onlyOne(numbers, parameter);
  if (!fallback) rejectAbsence(parameter);
  return *fallback;
}

double NodeContext::real(Parameter parameter, std::optional<double> fallback) const {
  const std::vector<double> numbers = reals(parameter);
  if (!numbers.empty()) return onlyOne(numbers, parameter);
  if (!fallback) rejectAbsence(parameter);
  return *fallback;
}

int64_t NodeContext::axis(Parameter parameter, int64_t rank, std::optional<int64_t> fallback) const {
  return resolveAxis(integer(parameter, fallback), rank);
}

Shape NodeContext::sizes(Parameter parameter) const {
  if (attributeFor(parameter)) return shapeOf(ints(parameter));
  if (!parameter.index || !has(parameter)) rejectAbsence(parameter);
  const Expr x = (*this)[*parameter.index];
  if (x->constant()) return shapeOf(x->constant()->ints());
  if (const Dim count = elementCount(x->shape()); count.value() > mostSizeElements)
    unsupported("it takes ", count, " sizes from one input; the limit is ", mostSizeElements);
  return sizesIn(x);
}

Dim NodeContext::size(Parameter parameter) const {
  const Value* operand = parameter.index ? optional(*parameter.index) : nullptr;
  if (operand && !operand->type().isStatic()) return sizesIn((*this)[*parameter.index].reshape({})).at(0);
  return onlyOne(sizes(parameter), parameter);
}

Shape NodeContext::extents(Parameter parameter) const {
  Shape all = sizes(parameter);
  for (Dim& size : all) size = asExtent(size, parameter);
  return all;
}

Dim NodeContext::extent(Parameter parameter) const { return asExtent(size(parameter), parameter); }

std::vector<std::string> NodeContext::strings(std::string_view name) const {
  const NodeAttribute* attribute = attributes.read(name);
  if (!attribute) return {};
  if (attribute->texts.empty() && (!attribute->integers.empty() || !attribute->reals.empty()))
    invalid("its ", name, " is not a text");
  return attribute->texts;
}

std::string NodeContext::string(std::string_view name, std::string_view fallback) const {
  const std::vector<std::string> texts = strings(name);
  if (texts.size() > 1) invalid("its ", name, " holds ", texts.size(), " texts instead of one");
  return texts.empty() ? std::string(fallback) : texts[0];
}

size_t NodeContext::positionAmong(std::string_view name, std::initializer_list<std::string_view> names) const {
  const std::string value = string(name);
  if (value.empty()) return 0;
  const auto* found = std::ranges::find(names, value);
  if (found == names.end()) unsupported("we do not know the ", name, " ", value);
  return found - names.begin();
}

void NodeContext::refuseFlags(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names)
    if (flag(name)) unsupported("we cannot convert it with ", name, "=", integer(name));
}

void NodeContext::refuseInputs(std::initializer_list<size_t> indices) const {
  for (const size_t index : indices)
    if (hasData(index)) unsupported("we cannot convert it with its input number ", index + 1);
}

void NodeContext::refuseFurtherInputs() const {
  for (size_t index = inputsAskedFor_; index < inputs_.size(); ++index) refuseInputs({index});
}

}  // namespace ferry
