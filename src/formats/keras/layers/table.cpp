#include "formats/keras/layers/table.h"

#include <algorithm>
#include <functional>
#include <map>

#include "base/error.h"
#include "base/words.h"
#include "formats/tensorflow/single_op.h"

namespace ferry::keras {
namespace {

const std::map<std::string, const Row*, std::less<>>& rowsByName() {
  static const auto rows = [] {
    std::map<std::string, const Row*, std::less<>> all;
    for (const Rows family : {coreRows(), activationRows(), convolutionRows(), normalizationRows(), reshapingRows(),
                              mergingRows(), recurrentRows(), attentionRows(), preprocessingRows(), categoryRows(),
                              spectrogramRows(), arithmeticRows(), movementRows()})
      for (const Row& row : family)
        for (const std::string& name : splitAt(' ', row.names)) all.emplace(name, &row);
    return all;
  }();
  return rows;
}

// The type that TensorFlow would give Python's numbers.
DType naturalType(const std::vector<const Argument*>& literals) {
  DType dtype = DType::Int32;
  for (const Argument* literal : literals) {
    const std::string_view digits = literal->json->raw;
    if (digits == "true" || digits == "false") return DType::Bool;
    if (digits.find_first_not_of("-0123456789") != std::string_view::npos) return DType::Float32;
    if (std::abs(literal->json->real()) > INT32_MAX) dtype = DType::Int64;
  }
  return dtype;
}

Tensor literalTensor(const Argument& argument, std::optional<DType> like) {
  Ints shape;
  for (const Argument* part = &argument; part && part->kind == Argument::List;
       part = part->items.empty() ? nullptr : part->items.data())
    shape.push_back(std::ssize(part->items));
  const std::vector<const Argument*> literals = argument.leaves();
  if (std::ssize(literals) != product(shape) || std::ssize(shape) > maximumRank)
    invalid("its ", argument.name, " is not an array");
  const DType natural = naturalType(literals);
  const bool adapts = like && (isFloat(*like) || (isInteger(*like) && !isFloat(natural)));
  const DType dtype = adapts ? *like : argument.dtype.value_or(natural);
  if (dtype == DType::Other) unsupported("its ", argument.name, " does not hold numbers");
  Ints integers;
  std::vector<double> reals;
  for (const Argument* literal : literals) {
    if (isFloat(natural))
      reals.push_back(literal->json->real());
    else
      integers.push_back(natural == DType::Bool ? int64_t{literal->json->flag()} : literal->json->integer());
  }
  return isFloat(natural) ? Tensor::ofReals(dtype, shape, reals) : Tensor::ofInts(dtype, shape, integers);
}

bool isLiteral(const Argument* argument) { return argument->kind == Argument::Literal; }

}  // namespace

Reading::Reading(const Translation& t, const Layer& layer, const Arguments& arguments, const Version& version)
    : NodeContext(t, layer.row ? layer.row->variant : 0),
      translation(t),
      layer(layer),
      version(version),
      arguments_(arguments) {}

const Argument* Reading::find(std::string_view name) const {
  attributes.read(name);
  const auto found = std::ranges::find(arguments_, name, &Argument::name);
  return found == arguments_.end() || found->kind == Argument::None ? nullptr : &*found;
}

const Argument& Reading::argument(std::string_view name) const {
  const Argument* found = find(name);
  if (!found) invalid("it lacks its ", name == "x" ? "input" : name);
  return *found;
}

Expr Reading::tensor(const Argument& argument, std::optional<DType> like) const {
  if (argument.kind == Argument::Tensor) {
    const Expr value = (*this)[argument.operand];
    return layer.kind != Layer::Operation && isFloat(value->dtype()) ? value.cast(dtype()) : value;
  }
  const std::vector<const Argument*> leaves = argument.leaves();
  if (std::ranges::all_of(leaves, isLiteral)) return {b, b.constant(literalTensor(argument, like))};
  const auto first = std::ranges::find(leaves, Argument::Tensor, &Argument::kind);
  if (first == leaves.end()) unsupported("its ", argument.name, " is neither a tensor nor numbers");
  const DType common = tensor(**first)->dtype();
  Values parts;
  for (const Argument& item : argument.items) parts.push_back(tensor(item, common).cast(common));
  return stack(b, parts, 0);
}

Values Reading::tensors(std::string_view name) const {
  Values values;
  if (const Argument* list = find(name))
    for (const Argument* leaf : list->leaves())
      if (leaf->kind != Argument::None) values.push_back(tensor(*leaf));
  return values;
}

Expr Reading::x() const {
  const Argument& first = argument("x");
  if (layer.kind == Layer::Operation) return tensor(first);
  const Values all = tensors("x");
  if (all.size() != 1) invalid("it has ", all.size(), " inputs instead of one");
  return {b, all[0]};
}

Shape Reading::dims(const Argument& argument) const {
  Shape shape;
  for (const Argument* leaf : argument.leaves()) {
    if (leaf->kind == Argument::Tensor)
      shape = joined(std::move(shape), sizes(leaf->operand));
    else if (isLiteral(leaf))
      shape.emplace_back(leaf->json->integer());
    else
      invalid("its ", argument.name, " is not a list of sizes");
  }
  return shape;
}

Ints Reading::perAxis(std::string_view name, int64_t count, Ints fallback) const {
  Ints values = ints(name, std::move(fallback));
  if (values.size() == 1) values = Ints(count, values[0]);
  if (std::ssize(values) != count)
    invalid("its ", name, " is ", values, ", but its input has ", count, " spatial axes");
  if (std::ranges::any_of(values, [](int64_t value) { return value < 0 || value > INT32_MAX; }))
    invalid("its ", name, " is ", values);
  return values;
}

Value* Reading::maskOn(const Argument& tensor) const {
  return tensor.maskOperand ? (*this)[*tensor.maskOperand].cast(DType::Bool) : static_cast<Value*>(nullptr);
}

Value* Reading::mask(size_t input) const {
  if (const Argument* given = find("mask")) {
    const std::vector<const Argument*> masks = given->leaves();
    if (input < masks.size() && masks[input]->kind != Argument::None) return tensor(*masks[input]).cast(DType::Bool);
  }
  const std::vector<const Argument*> all = argument("x").leaves();
  return input < all.size() ? maskOn(*all[input]) : nullptr;
}

DType Reading::dtype() const {
  if (layer.kind == Layer::Operation) return DType::Float32;
  const std::string policy = layer.policy();
  if (!dtypeNamed(policy) && !hasWord("mixed_float16 mixed_bfloat16 infer _infer", policy))
    unsupported("we cannot convert a layer with the dtype policy ", policy, "; save the model before it is quantized");
  return policy == "float64" ? DType::Float64 : DType::Float32;
}

DType Reading::dtypeIn(std::string_view name, DType fallback) const {
  const std::string given = string(name);
  const std::optional<DType> found = given.empty() ? fallback : dtypeNamed(given);
  if (!found || found == DType::Other) unsupported("we cannot compute with ", given);
  return *found;
}

Layout Reading::layout() const {
  const std::string format = string("data_format", "channels_last");
  if (!hasWord("channels_last channels_first NHWC NCHW", format)) unsupported("its data format is ", format);
  return hasWord("channels_last NHWC", format) ? Layout::ChannelsLast : Layout::ChannelsFirst;
}

size_t Reading::weightIndex(std::string_view name, std::string_view owner) const {
  const auto isNamed = [&](const Weight& each) { return each.row->name == name && each.row->owner == owner; };
  return std::ranges::find_if(layer.weights, isNamed) - layer.weights.begin();
}

bool Reading::hasWeight(std::string_view name, std::string_view owner) const {
  return weightIndex(name, owner) < layer.weights.size();
}

const Constant& Reading::storedWeight(std::string_view name, std::string_view owner) const {
  if (!hasWeight(name, owner)) invalid("its config gives it no ", name);
  const std::optional<Constant>& value = layer.weights[weightIndex(name, owner)].value;
  if (!value) invalid("its ", name, " is not among the weights, which may be another model's");
  return *value;
}

// A layer's weights are the last of its node's inputs.
Expr Reading::weight(std::string_view name, std::string_view owner) const {
  const Constant& stored = storedWeight(name, owner);
  const Expr operand = (*this)[inputCount() - layer.weights.size() + weightIndex(name, owner)];
  return operand->dtype() == dtype() ? operand : Expr(b, b.constant(stored.converted(dtype())));
}

Expr Reading::weight(std::string_view name, const Shape& expected, std::string_view owner) const {
  const Expr found = weight(name, owner);
  if (found->rank() != std::ssize(expected) ||
      !std::ranges::equal(found->shape(), expected, std::not_fn(provablyDifferent)))
    invalid("its ", name, " has the shape ", found->shape(), " instead of ", expected);
  return found;
}

// In the builder of x, which may be a loop's.
Expr Reading::tensorflow(std::string_view op, const Expr& x, const Values& others, const NodeAttributes& given) const {
  const Values operands = joined(Values{x}, others);
  return {x.builder(), tensorflow::translateOp(op, {x.builder(), translation.importer, operands, given, 1})[0]};
}

Values Reading::tensorflowResults(std::string_view op, const Values& operands, const NodeAttributes& given) const {
  return tensorflow::translateOp(op, {b, translation.importer, operands, given, outputCount});
}

const Row* findRow(std::string_view name) {
  const auto found = rowsByName().find(name);
  return found == rowsByName().end() ? nullptr : found->second;
}

std::vector<std::string> rowNames() {
  std::vector<std::string> names{"Bidirectional", "TimeDistributed"};
  for (const auto& [name, row] : rowsByName()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

bool usesBias(const Layer& layer) { return layer.flag("use_bias", true); }

void refuseTraining(const Reading& n) {
  if (n.flag("training")) unsupported("it is called with training=True, and we convert only what inference does");
}

NodeAttributes withText(NodeAttributes attributes, const char* name, std::string_view value) {
  attributes.add(name).texts = {std::string(value)};
  return attributes;
}

NodeAttributes integerAttributes(std::initializer_list<std::pair<const char*, int64_t>> values) {
  NodeAttributes attributes;
  for (const auto& [name, value] : values) attributes.add(name).integers = {value};
  return attributes;
}

}  // namespace ferry::keras
