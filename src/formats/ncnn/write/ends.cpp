#include "formats/ncnn/write/ends.h"

#include <algorithm>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ops/recurrent.h"
#include "passes/simplify.h"
#include "rewrite/analysis/batches.h"

namespace ferry::ncnn {
namespace {

// The axis that the Mat lacks, if any. An image must have three axes whenever its batch is 1.
std::optional<int64_t> batchAxisOf(const Shape& shape) {
  if (shape.size() < 2) return std::nullopt;
  if (shape[0] == 1 || (std::ssize(shape) == mostAxes && !shape[0].isStatic())) return 0;
  if (std::ssize(shape) <= mostAxes) return std::nullopt;
  const auto unit = std::ranges::find(shape, Dim(1));
  return unit != shape.end() && isStatic({shape.begin(), unit}) ? unit - shape.begin() : 0;
}

Mat matOfEnd(const Type& type, const std::string& name) {
  Shape item = padded(type.shape(), 1);
  if (type.dtype() == DType::Other) unsupported(name, " does not hold numbers, and ncnn's Mats hold nothing else");
  if (std::ssize(item) > mostAxes + 1) unsupported(name, " has ", item.size(), " axes, and a Mat has 4 and a batch");
  if (std::ranges::contains(item, Dim(0))) unsupported(name, " has no elements, and a Mat needs one");
  const std::optional<int64_t> axis = batchAxisOf(item);
  if (!axis) return {item};
  const Dim count = item[*axis];
  item.erase(item.begin() + *axis);
  return batchOf(count, item);
}

bool isFedAsInt32(const Type& type) { return isInteger(type.dtype()) && byteSize(type.dtype()) >= 4; }

// An input that is an output as well has its place among the outputs by its Input layer.
bool keepsOrder(const Terms& earlierOutputs, const Term* input) {
  return std::ranges::all_of(earlierOutputs, [&](const Term* output) { return output->id < input->id; });
}

bool needsBatchOfMats(const Graph& graph) {
  return std::ranges::any_of(graph.inputs(), [](const Value* x) { return x->rank() >= mostAxes; }) ||
         std::ranges::any_of(graph.nodes(), takesBatchOfItems);
}

// As a convolution over the frames of a video does. A Mat has only one batch, which that then needs for itself.
bool takesSeveralItems(const Node* node) {
  return takesBatchOfItems(node) && node->input()->dim(node->is<Recurrent>() ? 1 : 0) != 1;
}

}  // namespace

bool reduceToOneItem(Signature& signature) {
  const Graph& graph = *signature.graph;
  const Shape batch = independentBatchOf(graph);
  if (batch.empty() || !needsBatchOfMats(graph)) return false;
  const auto isMatWithBatch = [&](const Value* end) { return end->rank() > 1 && end->rank() <= mostAxes + 1; };
  for (const Value* end : joined(graph.inputs(), graph.outputs()))
    if (!isMatWithBatch(end) && (!end->isInput() || (end->rank() > 0 && std::ranges::contains(batch, end->dim(0)))))
      return false;

  auto single = std::make_unique<Graph>();
  Values inputs;
  for (const Value* input : graph.inputs()) {
    Shape shape = input->shape();
    if (!shape.empty() && std::ranges::contains(batch, shape[0])) shape[0] = 1;
    inputs.push_back(single->addInput(input->type().withShape(shape), input->name));
  }
  single->setOutputs(Builder(*single).inlined(graph, inputs));
  simplify(*single);
  if (std::ranges::any_of(single->nodes(), takesSeveralItems)) return false;
  signature.graph = std::move(single);
  return true;
}

Terms spellWithEnds(Speller& out, const Signature& signature, const Terms& inputs) {
  Terms arguments;
  for (Term* input : inputs) {
    const bool isInt32 = isFedAsInt32(input->type);
    setMat(input, matOfEnd(input->type, text("the input ", input->name)), isInt32 ? DType::Int32 : DType::Float32);
    arguments.push_back(isInt32 ? layer(out, matOf(input), "Dequantize", {input, bareArray(out, floats({1}))}) : input);
  }
  const Terms results = out.inlined(*signature.graph, arguments);

  Terms outputs;
  for (const std::string& name : signature.outputNames) {
    const Value* value = signature.graph->outputs()[outputs.size()];
    const Mat mat = matOfEnd(value->type(), text("the output ", name));
    const auto twin = std::ranges::find(signature.outputNames, name) - signature.outputNames.begin();
    const auto namesake = std::ranges::find(inputs, name, &Term::name);
    Term* result = weightsOf(value) ? operand(out, value) : results[outputs.size()];
    if (twin < std::ssize(outputs) && signature.graph->outputs()[twin] == value)
      outputs.push_back(outputs[twin]);
    else if (namesake != inputs.end() && *namesake == result && value->uses().size() == 1 &&
             keepsOrder(outputs, result))
      outputs.push_back(result);
    else if (twin < std::ssize(outputs) || namesake != inputs.end())
      unsupported("the output ", name, " shares its name with another input or output, and ncnn finds blobs by name");
    else
      outputs.push_back(layer(out, "Split", reshaped(out, result, mat)));
  }
  return outputs;
}

std::string describeMat(const Type& type, bool isInput, bool isOneItem) {
  const Shape& shape = type.shape();
  const auto firstSize = std::ranges::find_if(shape, [](const Dim& size) { return size != 1; });
  Mat mat = matOfEnd(type, {});
  if (isOneItem && shape.size() > 1 && firstSize != shape.end() && !firstSize->isStatic() &&
      (!isInput || firstSize == shape.begin())) {
    Shape item = shape;
    item[firstSize - shape.begin()] = 1;
    mat = batchOf(*firstSize, part(item, 1, std::ssize(item)));
  }
  const auto sizeOf = [](const Dim& size) {
    return size.isStatic() ? text(size) : size.name().empty() ? "?" : size.name();
  };
  const Shape item = mat.item();
  const std::vector<std::string_view> names = axisNames(std::ssize(item));
  std::string words = isInput && isFedAsInt32(type) ? "int32 Mat" : "float32 Mat";
  for (size_t axis = item.size(); axis-- > 0;) words += text(" ", names[axis], "=", sizeOf(item[axis]));
  return mat.hasBatch ? text(words, " n=", sizeOf(mat.shape[0])) : words;
}

}  // namespace ferry::ncnn
