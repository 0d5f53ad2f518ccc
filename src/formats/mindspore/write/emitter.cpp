#include "formats/mindspore/write/emitter.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "formats/mindspore/data_types.h"
#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/resampling.h"

namespace ferry::mindspore {
namespace {

// Whether the node's kernel, or one that it leads to, insists that its input is tagged NHWC.
bool checksFormat(const Node& node) {
  if (node.op().label() == "PRelu" || isGlobalPool(node)) return true;
  return layoutOf(node.op()) || node.is<Resize>() || node.is<LocalResponseNorm>() || !node.subgraphs.empty();
}

}  // namespace

Element storedAs(const Element& element) { return isFloat(element.dtype) ? DType::Float32 : element; }

bool readsSizesFromData(const Node& node) {
  return std::ranges::any_of(node.anchors(), [](const Value* anchor) { return anchor->producedBy<ReadSizes>(); });
}

Emitter::Emitter(Program& program, Graph& graph, const Target& target, const Model& model, const TensorIndices& inputs)
    : GraphEmitter(graph, target, model), program_(program), target_(target), model_(model) {
  for (size_t i = 0; i < inputs.size(); ++i) tensors_[graph.inputs()[i]->id()] = inputs[i];
  for (const Node* node : graph.nodes()) imageOpsAhead_ += checksFormat(*node) ? 1 : 0;
}

Block Emitter::emitMain() {
  separateOutputs();
  if (withSubgraphs(graph()).size() > 1)
    for (auto& [value, input] : tensors_) input = detached(input);
  emitNodes();
  for (Value* output : graph().outputs())
    block_.results.push_back(output->constant() ? computed(*output->constant()) : tensor(output));
  return std::move(block_);
}

// For int64 and plain bytes, whose copies the lowerings turn into casts that fold away again.
TensorIndex Emitter::computed(const Constant& given) {
  if (given.dtype() == DType::UInt8) {
    const TensorIndex bytes = cast(constant(given.relabelled(DType::UInt8).converted(DType::Float32)), DType::UInt8);
    program_.tensors[bytes].type = given.type();
    return bytes;
  }
  Ints single = given.shape();
  single.insert(single.begin(), 1);
  const Primitive first(fb::Kind::StridedSlice, fb::CreateStridedSlice(out(), 0, 0, 0, 0, /*shrink_mask=*/1));
  return addAll(first, {constant(given.reshaped(single)), sizeTensor({0}), sizeTensor({1}), sizeTensor({1})},
                {given.type()})[0];
}

Block Emitter::emitNested(Graph& subgraph, const TensorIndices& inputs, const Types& results) {
  Emitter nested(program_, subgraph, target_, model_, inputs);
  ++nested.imageOpsAhead_;  // what follows the subgraph is not known there
  nested.emitNodes();
  for (size_t i = 0; i < results.size(); ++i)
    nested.block_.results.push_back(nested.handedOver(subgraph.outputs()[i], results[i]));
  return std::move(nested.block_);
}

// The runtime takes the first shape that it sees while loading for the only one, and folds Shape ops with it. So a
// static shape that is going to vary passes through a Reshape whose operand has no content yet.
TensorIndex Emitter::handedOver(Value* value, const Type& receiver) {
  const TensorIndex x = detached(tensor(value));
  if (receiver.isStatic() || !value->type().isStatic() || value->rank() == 0) return x;
  const TensorIndex sizes = sizeTensor(value->shape());
  return add(fb::Kind::Reshape, {x, add(fb::Kind::Maximum, {sizes, sizes})});
}

void Emitter::emit(const Node& node) {
  const Node* outer = std::exchange(node_, &node);
  const TensorIndices results = spellingOf(node.op())->emit(*this, node);
  for (size_t i = 0; i < results.size(); ++i) bind(node.output(i), results[i]);
  imageOpsAhead_ -= checksFormat(node) ? 1 : 0;
  node_ = outer;
}

void Emitter::bind(const Value* value, TensorIndex tensor) {
  tensors_[value->id()] = tensor;
  program_.tensors[tensor].name = nameFor(*value);
  program_.tensors[tensor].type = value->type().withElement(storedAs(value->element()));
}

TensorIndex Emitter::tensor(Value* value) {
  if (const auto known = tensors_.find(value->id()); known != tensors_.end()) return known->second;
  const Constant* weights = weightsOf(value);
  ensure(weights != nullptr, "the value ", nameFor(*value), " is used before it is computed");
  if (weights->count() == 0) return tensors_[value->id()] = emptyTensor(*weights);
  return tensors_[value->id()] = constant(weights->converted(storedAs(value->element())), nameFor(*value));
}

// A constant cannot be empty, but a slice can.
TensorIndex Emitter::emptyTensor(const Constant& empty) {
  Ints sizes = empty.shape();
  std::ranges::replace(sizes, 0, 1);
  const Element element = storedAs(empty.element());
  const Element sliced = element.dtype == DType::Float32 || element.isQuantized() ? element : DType::Int32;
  const TensorIndex zeros = constant(Constant::splat(Tensor::zeros(sliced, {}), sizes));
  const TensorIndex slice =
      add(fb::Kind::StridedSlice, {zeros, sizeTensor(Shape(sizes.size(), 0)), sizeTensor(shapeOf(empty.shape())),
                                   sizeTensor(Shape(sizes.size(), 1))});
  if (sliced == element) return slice;
  return cast(element.dtype == DType::Int64 ? slice : cast(slice, DType::Float32), element.dtype);
}

TensorIndices Emitter::tensors(const Values& values) {
  TensorIndices all;
  for (Value* value : values) all.push_back(tensor(value));
  return all;
}

// The runtime caches repacked weights by their address alone, so kernels that may pack differently cannot share them.
TensorIndex Emitter::weights(const Node& node, size_t slot, const Ints& order) {
  Value* value = node.input(slot);
  const Constant* stored = weightsOf(value);
  if (!stored) return order.empty() ? tensor(value) : transpose(tensor(value), value->shape(), order);
  const auto [first, last] = packed_.equal_range(value->id());
  for (auto entry = first; entry != last; ++entry) {
    const PackedWeights& other = entry->second;
    if (other.slot == slot && other.user->op() == node.op() && typesOf(other.user->inputs()) == typesOf(node.inputs()))
      return other.tensor;
  }
  const TensorIndex own = constant(order.empty() ? *stored : stored->transposed(order), nameFor(*value));
  packed_.insert({value->id(), {&node, slot, own}});
  return own;
}

TensorIndex Emitter::constant(const Constant& constant, const std::string& name) {
  return program_.add({name, constant.type(), constant});
}

TensorIndex Emitter::sizeTensor(const Shape& elements, std::optional<Ints> shape) {
  if (shape || !isStatic(elements)) return shapeOperand(sizes(elements, DType::Int32, std::move(shape)));
  Ints values = fixedSizes(elements);
  for (int64_t& value : values) value = std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
  const auto [entry, isNew] = sizeVectors_.emplace(values, 0);
  if (isNew) entry->second = constant(Tensor::ofInts(DType::Int32, {std::ssize(values)}, values), "sizes");
  return entry->second;
}

TensorIndex Emitter::shapeOperand(Value* sizes) {
  if (sizes->constant() || !readsSizesFromData(*node_)) return tensor(sizes);
  if (!watched_.contains(sizes->id())) watched_[sizes->id()] = watched(tensor(sizes), sizes->shape());
  return watched_[sizes->id()];
}

// The runtime does not notice when the elements of a shape operand change, and would go on with the old shape. It does
// notice new shapes. So the copy that this gives descends from tensors whose lengths are the elements' remainders,
// by moduli that together tell all int32 values apart.
TensorIndex Emitter::watched(TensorIndex sizes, const Shape& shape) {
  const Ints moduli{1627, 1637, 1657};
  const int64_t count = elementCount(shape).value();
  const int64_t total = count * std::ssize(moduli);
  const TensorIndex column = reshape(sizes, {count, 1});
  const TensorIndex remainders = reshape(add(fb::Kind::FloorMod, {column, sizeTensor(shapeOf(moduli))}), {total});
  const TensorIndex ruler = sizeTensor(shapeOf(sequence(0, moduli.back())));
  TensorIndices marks = addAll({fb::Kind::Split, fb::CreateSplit(out(), total, list(Ints(total, 1)))}, {remainders},
                               Types(total, Type::unranked(DType::Int32)));
  for (TensorIndex& mark : marks) mark = add(fb::Kind::LessEqual, {ruler, mark}, DType::Bool);
  for (TensorIndex& mark : marks) mark = add(fb::Kind::Where, {mark}, DType::Int32);
  marks.insert(marks.begin(), column);
  const TensorIndex joined = add(fb::Kind::Concat, marks);
  return reshape(add(fb::Kind::StridedSlice, {joined, sizeTensor({0, 0}), sizeTensor({count, 1}), sizeTensor({1, 1})}),
                 shape);
}

TensorIndex Emitter::add(Primitive primitive, const TensorIndices& inputs, std::optional<Element> result) {
  return addAll(primitive, inputs, {Type::unranked(result.value_or(program_.tensors[inputs[0]].type.element))})[0];
}

TensorIndices Emitter::addAll(Primitive primitive, const TensorIndices& inputs, const Types& results) {
  return addControl({primitive, inputs, newTensors(results)});
}

TensorIndices Emitter::addControl(Operation operation) {
  operation.name = node_ ? nameFor(*node_) : "result";
  if (node_) operation.origin = node_->origin;

  return block_.operations.emplace_back(std::move(operation)).outputs;
}

TensorIndices Emitter::newTensors(const Types& types) {
  TensorIndices added;
  for (const Type& type : types)
    added.push_back(program_.add({node_ ? nameFor(*node_) : "result", type.withElement(storedAs(type.element))}));
  return added;
}

// Reshapes and subgraphs take over their operands' memory and free it, which ends badly for the caller's buffer or the
// file's. So they get a copy of an input of the model, or of a constant.
TensorIndex Emitter::detached(TensorIndex x) {
  const Type type = program_.tensors[x].type;
  if (!program_.tensors[x].isModelInput && !program_.tensors[x].constant) return x;
  TensorIndex copy = x;
  if (type.dtype() == DType::Int64 || type.element == DType::UInt8)
    copy = cast(cast(x, type.dtype() == DType::Int64 ? DType::Int32 : DType::Float32), type.dtype());
  else if (type.rank() > 0)
    copy = type.dtype() == DType::UInt8 ? transpose(x, type.shape(), sequence(0, type.rank()))
                                        : add(fb::Kind::Concat, {x});
  else if (type.dtype() != DType::Int8 && type.dtype() != DType::UInt8)
    copy = add(fb::Kind::Squeeze, {add(fb::Kind::BroadcastTo, {x, sizeTensor({1})})});
  program_.tensors[copy].type = type;
  return copy;
}

TensorIndex Emitter::reshape(TensorIndex x, const Shape& shape) {
  x = detached(x);
  // A Reshape to no axes never returns.
  if (shape.empty()) return add(fb::Kind::Squeeze, {x});
  // The runtime deletes a Transpose that keeps its operand's shape, if a Reshape is all that reads it.
  if (squareTransposes_.contains(x)) x = unsqueeze(x, {0});
  return add(fb::Kind::Reshape, {x, shapeOperand(newShape(shape, DType::Int32))});
}

TensorIndex Emitter::transpose(TensorIndex x, const Shape& shape, const Ints& permutation) {
  // Two permutations tag their result NCHW. Later tensors inherit the tag, and image kernels refuse it.
  if (imageOpsAhead_ > 0 && (permutation == Ints{0, 3, 1, 2} || permutation == Ints{0, 2, 1})) {
    const Shape disguised = shape.size() == 4 ? Shape{0, 1, 4, 2, 3} : Shape{0, 1, 3, 2};
    return squeeze(add(fb::Kind::Transpose, {unsqueeze(x, {0}), sizeTensor(disguised)}), {0});
  }
  const TensorIndex result = add(fb::Kind::Transpose, {x, sizeTensor(shapeOf(permutation))});
  if (std::ranges::equal(shape, permuted(shape, permutation), std::not_fn(provablyDifferent)))
    squareTransposes_.insert(result);
  return result;
}

TensorIndex Emitter::scatter(fb::Kind kind, TensorIndex x, TensorIndex indices, TensorIndex updates) {
  return add(kind, {add(fb::Kind::Concat, {x}), indices, updates});
}

TensorIndex Emitter::cast(TensorIndex x, DType to) { return add(fb::Kind::Cast, {x, sizeTensor({codeOf(to)})}, to); }

TensorIndex Emitter::squeeze(TensorIndex x, const Ints& axes) {
  return add({fb::Kind::Squeeze, fb::CreateAxes(out(), list(axes))}, {detached(x)});
}

TensorIndex Emitter::unsqueeze(TensorIndex x, const Ints& axes) {
  return add({fb::Kind::Unsqueeze, fb::CreateAxes(out(), list(axes))}, {detached(x)});
}

}  // namespace ferry::mindspore
