#include "formats/pytorch/reading.h"

#include "formats/pytorch/ops/table.h"
#include "ir/core_ops.h"

namespace ferry::pytorch {
namespace {

// Only float16 weights of some size are worth keeping compact, since nothing folds into them.
Value* inFullPrecision(Builder& b, Value* value) {
  if (!value || !isHalf(value->dtype())) return value;
  const Constant* weights = value->constant();
  if (!weights) return Expr(b, value).cast(DType::Float32);
  constexpr int64_t fewestCompact = 1024;
  const bool staysCompact = value->dtype() == DType::Float16 && value->rank() > 1 && weights->count() >= fewestCompact;
  return staysCompact ? b.add(Dequantize(), {value}) : b.constant(weights->converted(DType::Float32));
}

// The graph's record of a result also proves sizes that our formulas cannot, such as that of a guarded slice.
Expr asRecorded(const Expr& y, const Item& result) {
  const Expr typed = y.cast(widened(result.dtype));
  const Ints recorded = recordedSizes(result, y);
  Shape shape = y->shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (recorded[axis] < 0) continue;
    if (provablyDifferent(shape[axis], recorded[axis]))
      unsupported("it gives the shape ", y->shape(), " where the program was exported for ", recorded,
                  "; to change a size, export with dynamic_shapes");
    shape[axis] = recorded[axis];
  }
  return typed.reshape(shape);
}

}  // namespace

Reading::Reading(Builder& b, const Values& inputs, const Translation& translation, const Call& call)
    : NodeContext(b, inputs, translation.attributes, call.results.size(), call.row->variant),
      translation(translation),
      call(call) {}

const Argument* Reading::find(Parameter parameter) const {
  const bool isPlaced = parameter.index && *parameter.index < call.arguments.size();
  const std::string_view name = isPlaced ? call.arguments[*parameter.index].name : parameter.name;
  attributes.read(name);
  return call.find(name);
}

const Argument& Reading::argument(Parameter parameter) const {
  const Argument* found = find(parameter);
  if (!found) unsupported("we do not know its overload without the argument ", parameter.index ? "" : parameter.name);
  return *found;
}

const Item& Reading::item(Parameter parameter) const {
  const Argument& found = argument(parameter);
  if (found.items.size() != 1) invalid("its ", found.name, " holds ", found.items.size(), " values instead of one");
  return found.items[0];
}

Value* Reading::valueOf(const Item& item) const {
  if (item.kind == Item::None) return nullptr;
  if (item.dtype == DType::Other) unsupported("it takes a value that is sparse, complex or no number at all");
  if (item.isComputed()) return inFullPrecision(b, NodeContext::optional(item.operand));
  if (item.dtype == DType::Float64) return b.scalar(item.json->real(), item.dtype);
  const int64_t number = item.dtype == DType::Bool ? int64_t{item.json->flag()} : item.json->integer();
  return b.constant(Tensor::ofInts(item.dtype, {}, {number}));
}

Expr Reading::operator[](Parameter parameter) const { return {b, valueOf(item(parameter))}; }

Value* Reading::optional(Parameter parameter) const { return find(parameter) ? valueOf(item(parameter)) : nullptr; }

Expr Reading::promoted(Parameter parameter, double fallback) const {
  return find(parameter) ? promoted(parameter) : Expr(b, b.scalar(fallback, resultType()));
}

Values Reading::list(Parameter parameter) const {
  Values values;
  for (const Item& each : argument(parameter).items) values.push_back(valueOf(each));
  return values;
}

Shape Reading::sizes(Parameter parameter) const {
  Shape all;
  for (const Item& each : argument(parameter).items) {
    if (!isInteger(each.dtype)) invalid("its ", argument(parameter).name, " is not an integer");
    all.push_back(each.kind == Item::Number ? each.json->integer()
                                            : b.readSizes(Expr(b, valueOf(each)).reshape({}))[0]);
  }
  return all;
}

Dim Reading::size(Parameter parameter, std::optional<Dim> fallback) const {
  if (fallback && !find(parameter)) return *fallback;
  item(parameter);
  return sizes(parameter)[0];
}

Ints Reading::ints(Parameter parameter, Ints fallback) const {
  const Ints numbers = find(parameter) ? fixedSizes(sizes(parameter)) : Ints();
  return numbers.empty() ? fallback : numbers;
}

int64_t Reading::integer(Parameter parameter, std::optional<int64_t> fallback) const {
  return fallback && !find(parameter) ? *fallback : size(parameter).value();
}

double Reading::real(Parameter parameter, std::optional<double> fallback) const {
  if (fallback && !find(parameter)) return *fallback;
  const Constant* known = (*this)[parameter]->constant();
  if (!known || known->count() != 1)
    unsupported("its ", argument(parameter).name, " must be a constant, but is only known at run time");
  return known->reals()[0];
}

Ints Reading::perAxis(Parameter parameter, int64_t count, Ints fallback) const {
  Ints numbers = ints(parameter, std::move(fallback));
  if (numbers.size() == 1) return Ints(count, numbers[0]);
  if (std::ssize(numbers) != count) invalid("its ", parameter.name, " ", numbers, " does not suit ", count, " axes");
  return numbers;
}

int64_t Reading::axis(Parameter parameter, std::optional<int64_t> fallback) const {
  return resolveAxis(integer(parameter, fallback), (*this)[0]->rank());
}

const Item& Reading::result() const {
  if (call.results.empty()) invalid("it has no result");
  return call.results[0];
}

void Reading::refuseTraining(std::string_view flagName) const {
  if (flag(flagName)) unsupported("it was exported in training mode; call model.eval() before the export");
}

// PyTorch 2.10 records an axis too many for an LSTM's last states, and for what is computed from them.
Ints recordedSizes(const Item& item, const Value* value) {
  const Ints recorded = item.meta ? sizesIn(*item.meta) : Ints();
  return std::ssize(recorded) == value->rank() ? recorded : sizesOr(value->shape(), -1);
}

Values translateCall(const Call& call, const Translation& translation) {
  for (const Item& result : call.results)
    if (result.isComputed() && result.dtype == DType::Other)
      unsupported("its result is a sparse, complex or 8-bit floating-point tensor");
  Values results = respell(call.row->read, Reading(translation.b, translation.inputs, translation, call));
  results.resize(call.results.size());
  for (size_t i = 0; i < results.size(); ++i)
    if (results[i] && call.results[i].isComputed())
      results[i] = asRecorded({translation.b, results[i]}, call.results[i]);
  return results;
}

}  // namespace ferry::pytorch
