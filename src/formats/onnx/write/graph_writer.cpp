#include "formats/onnx/write/graph_writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::onnx {
namespace {

constexpr int64_t firstOpsetWithNibbles = 21;

struct AttributeWriter {
  AttributeProto& proto;

  void operator()(int64_t value) const { as(AttributeProto::INT).set_i(value); }
  void operator()(double value) const { as(AttributeProto::FLOAT).set_f(static_cast<float>(value)); }
  void operator()(const std::string& value) const { as(AttributeProto::STRING).set_s(value); }
  void operator()(const Ints& values) const {
    as(AttributeProto::INTS).mutable_ints()->Add(values.begin(), values.end());
  }
  void operator()(const std::vector<double>& values) const {
    for (const double value : values) as(AttributeProto::FLOATS).add_floats(static_cast<float>(value));
  }
  void operator()(const Names& values) const {
    for (const std::string& value : values) as(AttributeProto::STRINGS).add_strings(value);
  }

  AttributeProto& as(AttributeProto::AttributeType type) const {
    proto.set_type(type);
    return proto;
  }
};

// The value whose tensor this one shares.
const Value* withoutAliases(const Value* value) {
  while (value->producedBy<Reinterpret>() && value->producer()->input()->dtype() == value->dtype())
    value = value->producer()->input();
  return value;
}

// Makes room for the results of each call within a term.
void countOutputs(const Term& term, std::map<const Call*, Names>& outputs) {
  const auto* result = std::get_if<CallResult>(&term.content);
  if (!result) return;
  Names& names = outputs[result->call.get()];
  names.resize(std::max(names.size(), result->index + 1));
  for (const Term& input : result->call->inputs) countOutputs(input, outputs);
}

}  // namespace

GraphWriter::GraphWriter(FileWriter& file, Graph& graph, GraphProto& proto, const Names& inputs)
    : GraphEmitter(graph, file.target, file.model), file_(file), proto_(proto) {
  for (size_t i = 0; i < inputs.size(); ++i) tensors_[graph.inputs().at(i)->id()] = inputs[i];
}

Names GraphWriter::writeNodes() {
  emitNodes();
  return tensorsOf(graph().outputs());
}

void GraphWriter::writeNodes(const Names& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) wanted_.emplace(withoutAliases(graph().outputs()[i])->id(), outputs[i]);
  const Names written = writeNodes();
  std::set<std::string> copied;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (written[i] == outputs[i] || !copied.insert(outputs[i]).second) continue;
    NodeProto& copy = file_.addNode(proto_, "Identity", outputs[i], {});
    copy.add_input(written[i]);
    copy.add_output(outputs[i]);
  }
}

void GraphWriter::emit(const Node& node) {
  if (node.is<If>()) return emitIf(node);
  if (node.is<While>()) return emitWhile(node);
  if (const SourceOp* source = keptSourceOf(node)) return emitKept(node, *source);
  const Spelling spelling = spell(node, file_.opset);
  if (spelling.refusal) unsupported(spelling.refusal->reason);
  emitSpelling(node, spelling.results);
}

void GraphWriter::emitSpelling(const Node& node, const Terms& results) {
  CallOutputs planned;
  for (size_t i = 0; i < results.size(); ++i) {
    countOutputs(results[i], planned);
    if (const auto* result = std::get_if<CallResult>(&results[i].content))
      planned[result->call.get()][result->index] = claim(node.output(i));
  }
  std::set<const Call*> done;
  for (size_t i = 0; i < results.size(); ++i) tensors_[node.output(i)->id()] = write(node, results[i], planned, done);
}

std::string GraphWriter::write(const Node& node, const Term& term, CallOutputs& planned, std::set<const Call*>& done) {
  if (const auto* value = std::get_if<Value*>(&term.content)) return tensorOf(*value);
  if (const auto* constant = std::get_if<Constant>(&term.content))
    return file_.initializer(proto_, *constant, term.name, file_.opset >= firstOpsetWithNibbles);
  if (const auto* list = std::get_if<SizeList>(&term.content))
    return tensorOf(sizes(list->elements, DType::Int64, list->isScalar ? std::optional(Ints()) : std::nullopt));
  const auto* result = std::get_if<CallResult>(&term.content);
  if (!result) return "";

  const Call& call = *result->call;
  Names& outputs = planned[&call];
  if (!done.insert(&call).second) return outputs[result->index];
  Names inputs;
  for (const Term& input : call.inputs) inputs.push_back(write(node, input, planned, done));
  while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
  const size_t dot = call.op.rfind('.');
  NodeProto& proto = addNode(node, call.op.substr(dot + 1), inputs);
  if (dot != std::string_view::npos) {
    proto.set_domain(std::string(call.op.substr(0, dot)));
    file_.importDomain(proto.domain(), 1);
  }
  for (std::string& output : outputs) {
    if (output.empty()) output = file_.names.claim(text(nameFor(node), "/", call.op));
    proto.add_output(output);
  }
  for (const Attribute& attribute : call.attributes) {
    AttributeProto& written = *proto.add_attribute();
    written.set_name(std::string(attribute.name));
    std::visit(AttributeWriter{written}, attribute.value);
  }
  return outputs[result->index];
}

std::string GraphWriter::tensorOf(const Value* value, bool isKept) {
  if (!value->constant()) return tensors_.at(value->id());
  return file_.initializer(proto_, *value->constant(), value->name, isKept || file_.opset >= firstOpsetWithNibbles);
}

Names GraphWriter::tensorsOf(const Values& values, bool isKept) {
  Names names;
  for (const Value* value : values) names.push_back(tensorOf(value, isKept));
  return names;
}

std::string GraphWriter::claim(const Value* result) {
  const auto wanted = wanted_.find(result->id());
  return tensors_[result->id()] = wanted != wanted_.end() ? wanted->second : file_.names.claim(nameFor(*result));
}

NodeProto& GraphWriter::addNode(const Node& node, std::string_view op, const Names& inputs) {
  NodeProto& proto = file_.addNode(proto_, op, nameFor(node), node.origin);
  for (const std::string& input : inputs) proto.add_input(input);
  return proto;
}

void describe(ValueInfoProto& info, const std::string& name, const Type& type, bool namesAxes) {
  info.set_name(name);
  if (type.dtype() == DType::Other) return;
  TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(codeOf(type.dtype()));
  if (!type.isRanked()) return;
  TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Dim& size : type.shape()) {
    TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (size.isStatic()) dim.set_dim_value(size.value());
    if (namesAxes && !size.name().empty()) dim.set_dim_param(size.name());
  }
}

}  // namespace ferry::onnx
