#include "ir/builder.h"

#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ir/folding.h"
#include "ir/kernel.h"
#include "ir/unwritten_list.h"

namespace ferry {
namespace {

// A longer formula for a size is replaced by a symbol, which the runtime reads off the tensor.
constexpr int mostDimComplexity = 64;

std::optional<Anchor> anchorIn(Value* value, const Dim& symbol) {
  const auto* read = value->producedBy<ReadSizes>();
  if (!read && !value->type().isRanked()) return std::nullopt;
  const Shape& dims = read ? read->symbols : value->shape();
  const auto found = std::ranges::find(dims, symbol);
  if (found == dims.end()) return std::nullopt;
  return Anchor{value, found - dims.begin()};
}

Type withShortDims(const Type& type) {
  if (!type.isRanked() || type.isStatic()) return type;
  Shape shape = type.shape();
  for (Dim& dim : shape)
    if (dim.complexity() > mostDimComplexity) dim = Dim::symbol();
  return type.withShape(std::move(shape));
}

bool isEmpty(const Type& type) { return type.isStatic() && elementCount(type.shape()) == 0; }

}  // namespace

std::optional<Anchor> findAnchor(const Graph& graph, const Node* before, const Dim& symbol) {
  for (Value* input : graph.inputs())
    if (auto anchor = anchorIn(input, symbol)) return anchor;
  for (const Node* node = before ? before->previous() : graph.last(); node; node = node->previous())
    for (Value* output : node->outputs())
      if (auto anchor = anchorIn(output, symbol)) return anchor;
  return std::nullopt;
}

Builder::Builder(const Node& node)
    : origin(node.origin),
      quantizedResults(elementsOf(typesOf(node.outputs()))),
      graph_(node.graph()),
      before_(node.output()->producer()) {}

Value* Builder::add(const Op& op, const Values& inputs) {
  const Values results = addAll(op, inputs);
  ensure(results.size() == 1, op.label(), " has ", results.size(), " results");
  return results[0];
}

Values Builder::addAll(const Op& op, const Values& inputs) {
  if (std::ranges::count(inputs, nullptr) > 0) invalid("an input that it needs is left out");
  const Values operands = local(inputs);
  Types results = inferResults(op, typesOf(operands), quantizedResults);
  const Values folded = fold(op, operands, results);
  return folded.empty() ? emit(op, operands, std::move(results)) : folded;
}

Value* Builder::scalar(double value, const Element& element) {
  return constant(Tensor::ofReals(DType::Float64, {}, {value}).converted(element));
}

Value* Builder::sizes(const Shape& elements, DType dtype, std::optional<Ints> shape) {
  return add(Sizes{elements, shape ? *shape : Ints{std::ssize(elements)}, dtype}, {});
}

Shape Builder::readSizes(Value* value) {
  if (!value) invalid("an input that it needs is left out");
  if (std::optional<Shape> known = knownSizes(value)) return *known;
  value = local(value);
  const int64_t count = elementCount(value->shape()).value();
  if (count > mostSizeElements)
    unsupported("it takes ", count, " sizes from one input; the limit is ", mostSizeElements);
  // At the end of the graph every earlier reader is ahead of us, and sharing its symbols keeps equal sizes equal.
  for (const Use& use : value->uses())
    if (const auto* read = use.node && !before_ ? use.node->as<ReadSizes>() : nullptr) return read->symbols;
  ReadSizes read;
  for (int64_t i = 0; i < count; ++i) read.symbols.push_back(Dim::integer());
  if (count > 0) emit(read, {value}, {read.infer(typesOf({value}))});
  return read.symbols;
}

Value* Builder::local(Value* value) {
  if (&value->graph() == &graph_) return value;
  if (value->constant()) return constant(*value->constant());
  if (value->producedBy<Sizes>() || value->producedBy<UnwrittenList>() || weightsOf(value))
    return add(value->producer()->op(), value->producer()->inputs());
  ensure(capture_ != nullptr, "a value of another graph is used");
  return capture_(value);
}

Values Builder::local(Values values) {
  for (Value*& value : values) value = local(value);
  return values;
}

Values Builder::fold(const Op& op, const Values& inputs, const Types& results) {
  if (op.as<Opaque>() || op.as<Dequantize>()) return {};
  Values values;
  if (std::ranges::all_of(results, isEmpty)) {
    for (const Type& type : results) values.push_back(constant(Tensor(type.element, fixedSizes(type.shape()))));
    return values;
  }
  if (!op.symbols().empty()) return {};

  if (std::ranges::all_of(inputs, &Value::constant)) {
    std::vector<Constant> constants;
    for (const Value* input : inputs) constants.push_back(*input->constant());
    for (Constant& result : foldConstants(op, constants, results)) values.push_back(constant(std::move(result)));
    return values;
  }
  if (inputs[0]->producedBy<Dequantize>()) return moveWeights(op, inputs);

  if (std::ranges::none_of(inputs, [](const Value* input) { return input->producedBy<Sizes>(); })) return {};
  std::vector<SizeTensor> known;
  for (const Value* input : inputs) {
    std::optional<Shape> elements = knownSizes(input);
    if (!elements) return {};
    known.push_back({input->dtype(), fixedSizes(input->shape()), std::move(*elements)});
  }
  for (const Shape& elements : foldSizes(op, std::move(known), results)) {
    const Type& type = results[values.size()];
    values.push_back(sizes(elements, type.dtype(), fixedSizes(type.shape())));
  }
  return values;
}

// View(Dequantize(weights)) is Dequantize(View(weights)), which keeps the weights both compact and constant.
Values Builder::moveWeights(const Op& op, const Values& inputs) {
  const Constant* weights = weightsOf(inputs[0]);
  if (!weights || !op.kind().view) return {};
  const std::vector<Constant> moved = foldConstants(op, {*weights}, inferResults(op, {weights->type()}));
  if (moved.empty()) return {};
  return {add(Dequantize(), {constant(moved[0])})};
}

Values Builder::emit(const Op& op, const Values& inputs, Types results) {
  Values anchors;
  for (const Dim& symbol : op.as<ReadSizes>() ? Shape() : op.symbols()) {
    const std::optional<Anchor> anchor = findAnchor(graph_, before_, symbol);
    if (!anchor || anchor->value->isInput()) continue;
    const auto reveals = [&](Value* value) { return anchorIn(value, symbol).has_value(); };
    if (std::ranges::none_of(inputs, reveals) && std::ranges::none_of(anchors, reveals))
      anchors.push_back(anchor->value);
  }
  for (Type& type : results) type = withShortDims(type);
  Node* node = graph_.addNode(op, inputs, anchors, results, before_);
  node->origin = origin;
  return node->outputs();
}

}  // namespace ferry
