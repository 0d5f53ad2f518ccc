#include "formats/onnx/read/reading.h"

#include <algorithm>

#include "formats/onnx/file.h"
#include "formats/onnx/tensors.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::onnx {
namespace {

const Constant& constantIn(const Expr& input, std::string_view what) {
  if (!input->constant()) unsupported("its ", what, " must be a constant, but is only known at run time");
  return *input->constant();
}

// Exporters join sizes that are known to ones that they compute in floats. Read part by part, the former stay known.
Shape sizesIn(const Expr& x) {
  Value* source = x;
  while (source->producedBy<Cast>() &&
         (isFloat(source->dtype()) ? byteSize(source->dtype()) >= 4 : source->dtype() == DType::Int64))
    source = source->producer()->input();
  if (const std::optional<Shape> known = knownSizes(source)) return *known;
  if (!source->producedBy<Concat>() || source->rank() != 1)
    return x.builder().readSizes(isFloat(x->dtype()) ? x.cast(DType::Int32) : x);
  Shape sizes;
  for (Value* part : source->producer()->inputs()) sizes = joined(std::move(sizes), sizesIn({x.builder(), part}));
  return sizes;
}

}  // namespace

Reading::Reading(Builder& b, const SourceOp& source, Values inputs, int variant, Notes& notes,
                 const Translation* translation)
    : b(b),
      opset(source.opset),
      source_(source),
      inputs_(std::move(inputs)),
      captures_(inputs_.end() - std::ssize(source.captures), inputs_.end()),
      variant_(variant),
      notes_(notes),
      translation_(translation) {
  inputs_.resize(inputs_.size() - captures_.size());
}

bool Reading::has(size_t index) const {
  const Value* input = optional(index);
  return input && !(input->constant() && input->constant()->count() == 0);
}

Shape Reading::sizes(size_t index) const {
  const Expr x = (*this)[index];
  if (const Dim count = elementCount(x->shape()); count.value() > mostSizeElements && !x->constant())
    unsupported("it takes ", count, " sizes from one input; the limit is ", mostSizeElements);
  return x->constant() ? shapeOf(x->constant()->ints()) : sizesIn(x);
}

Shape Reading::counts(size_t index) const {
  Shape counts = sizes(index);
  for (Dim& count : counts) {
    if (count.upperBound() < 0) invalid("its input number ", index + 1, " holds the negative size ", count);
    if (count.lowerBound() <= INT32_MIN) count = max(count, 0);
  }
  return counts;
}

Dim Reading::count(size_t index) const {
  const Shape all = counts(index);
  if (all.size() != 1) invalid("its input number ", index + 1, " holds ", all.size(), " sizes instead of one");
  return all[0];
}

Ints Reading::constantInts(size_t index, std::string_view what) const {
  return constantIn((*this)[index], what).ints();
}

std::vector<double> Reading::constantReals(size_t index, std::string_view what) const {
  return constantIn((*this)[index], what).reals();
}

const AttributeProto* Reading::find(std::string_view name, bool isRequired) const {
  const auto found = source_.attributes.find(name);
  if (found != source_.attributes.end()) return found->second;
  if (isRequired) invalid("it lacks the attribute ", name);
  return nullptr;
}

int64_t Reading::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const AttributeProto* attribute = find(name, !fallback);
  if (!attribute) return fallback.value_or(0);
  if (attribute->type() != AttributeProto::INT && !attribute->has_i()) invalid("its ", name, " is not an integer");
  return attribute->i();
}

double Reading::real(std::string_view name, std::optional<double> fallback) const {
  const AttributeProto* attribute = find(name, !fallback);
  if (!attribute) return fallback.value_or(0);
  if (attribute->type() != AttributeProto::FLOAT && !attribute->has_f()) invalid("its ", name, " is not a float");
  return attribute->f();
}

std::string Reading::string(std::string_view name, std::string_view fallback) const {
  const AttributeProto* attribute = find(name);
  return attribute ? attribute->s() : std::string(fallback);
}

Ints Reading::ints(std::string_view name, Ints fallback) const {
  const AttributeProto* attribute = find(name);
  return attribute ? Ints(attribute->ints().begin(), attribute->ints().end()) : std::move(fallback);
}

std::vector<double> Reading::reals(std::string_view name) const {
  const AttributeProto* attribute = find(name);
  return attribute ? std::vector<double>(attribute->floats().begin(), attribute->floats().end())
                   : std::vector<double>();
}

std::vector<std::string> Reading::strings(std::string_view name) const {
  const AttributeProto* attribute = find(name);
  return attribute ? std::vector(attribute->strings().begin(), attribute->strings().end()) : std::vector<std::string>();
}

Constant Reading::tensor(std::string_view name) const {
  const AttributeProto& attribute = *find(name, true);
  if (attribute.has_sparse_tensor()) return constantOf(*source_.file, attribute.sparse_tensor());
  return constantOf(*source_.file, attribute.t());
}

DType Reading::dtype(std::string_view name, std::optional<DType> fallback) const {
  const int64_t code = fallback ? integer(name, 0) : integer(name);
  if (code == 0 && fallback) return *fallback;
  if (dtypeOf(code) == DType::Other) unsupported("we cannot compute with ONNX's element type number ", code);
  return dtypeOf(code);
}

int64_t Reading::axis(int64_t rank, std::optional<int64_t> fallback) const {
  return resolveAxis(integer("axis", fallback), rank);
}

std::optional<Ints> Reading::intsOrInput(std::string_view name, size_t index) const {
  if (has(name)) return ints(name);
  if (!optional(index)) return std::nullopt;
  if (optional(index)->type().isStatic() && elementCount(optional(index)->shape()) == 0) return Ints();
  return constantInts(index, text("list of ", name));
}

size_t Reading::choose(std::string_view name, std::initializer_list<std::string_view> names) const {
  const std::string value = string(name);
  if (value.empty()) return 0;
  const auto* found = std::ranges::find(names, value);
  if (found == names.end()) unsupported("we do not know the ", name, " ", value);
  return found - names.begin();
}

void Reading::refuseInputs(std::initializer_list<size_t> indices) const {
  for (const size_t index : indices)
    if (has(index)) unsupported("we cannot convert it with its input number ", index + 1);
}

void Reading::refuseFlags(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names)
    if (flag(name)) unsupported("we cannot convert it with ", name, "=", integer(name));
}

const Body& Reading::body(std::string_view name) const {
  const auto found = source_.bodies.find(name);
  if (found == source_.bodies.end()) invalid("it lacks the graph ", name);
  return found->second;
}

Values Reading::call(std::string_view name, Builder& builder, Values arguments) const {
  const Body& called = body(name);
  const auto captures = std::span(captures_).subspan(called.firstCapture, called.captureCount);
  arguments.insert(arguments.end(), captures.begin(), captures.end());
  return translation_->call(builder, *called.listing, arguments);
}

Reading Reading::with(Values inputs, int variant) const {
  Reading other = *this;
  other.inputs_ = std::move(inputs);
  other.variant_ = variant;
  return other;
}

Reading Reading::inOpset(int64_t version) const {
  Reading other = *this;
  other.opset = version;
  return other;
}

const std::map<std::string_view, const Respelling*>& allRespellings() {
  static const auto all = [] {
    std::map<std::string_view, const Respelling*> rows;
    for (const auto table :
         {attentionRespellings, blockwiseRespellings, controlFlowRespellings, convolutionRespellings,
          elementwiseRespellings, fusedRespellings, generatorRespellings, indexingRespellings, integerRespellings,
          linearRespellings, movementRespellings, normalizationRespellings, poolingRespellings, quantizationRespellings,
          recurrentRespellings, reductionRespellings, samplingRespellings, sequenceRespellings, signalRespellings})
      for (const Respelling& row : table()) rows.emplace(row.op, &row);
    return rows;
  }();
  return all;
}

Expr respellAs(std::string_view op, const Reading& n, const Values& inputs) {
  const Respelling& row = *allRespellings().at(op);
  const Reading other = n.with(inputs, row.variant);
  return row.one ? row.one(other) : Expr(n.b, row.several(other).at(0));
}

}  // namespace ferry::onnx
