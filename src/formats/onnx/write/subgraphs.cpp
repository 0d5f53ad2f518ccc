// The nodes that hold graphs: branches, loops, and nodes that are kept as the source had them.
#include <algorithm>

#include "base/text.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/write/graph_writer.h"

namespace ferry::onnx {
namespace {

GraphProto& addGraph(NodeProto& node, const std::string& attributeName) {
  AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(attributeName);
  attribute.set_type(AttributeProto::GRAPH);
  attribute.mutable_g()->set_name(text(node.name(), "/", attributeName));
  return *attribute.mutable_g();
}

// Declares a tensor under a new name for each value.
Names declare(UniqueNames& names, google::protobuf::RepeatedPtrField<ValueInfoProto>& ends, const std::string& stem,
              const Types& types) {
  Names declared;
  for (const Type& type : types) describe(*ends.Add(), declared.emplace_back(names.claim(stem)), type);
  return declared;
}

// Gives the tensors of a kept subgraph names that the new file does not use, and points its captures at their tensors.
void rename(GraphProto& graph, std::map<std::string, std::string> renamed, UniqueNames& names) {
  std::set<std::string> local;
  const auto define = [&](std::string& name) {
    if (name.empty()) return;
    if (local.insert(name).second) renamed[name] = names.claim(name);
    name = renamed[name];
  };
  for (ValueInfoProto& input : *graph.mutable_input()) define(*input.mutable_name());
  for (TensorProto& tensor : *graph.mutable_initializer()) define(*tensor.mutable_name());
  for (SparseTensorProto& tensor : *graph.mutable_sparse_initializer())
    define(*tensor.mutable_values()->mutable_name());
  for (NodeProto& node : *graph.mutable_node())
    for (std::string& output : *node.mutable_output()) define(output);
  for (NodeProto& node : *graph.mutable_node()) {
    for (std::string& input : *node.mutable_input()) input = renamed[input];
    for (AttributeProto& attribute : *node.mutable_attribute())
      if (attribute.has_g()) rename(*attribute.mutable_g(), renamed, names);
  }
  for (auto* infos : {graph.mutable_output(), graph.mutable_value_info()})
    for (ValueInfoProto& info : *infos) info.set_name(renamed[info.name()]);
}

}  // namespace

void GraphWriter::emitIf(const Node& node) {
  const Names operands = tensorsOf(node.inputs());
  NodeProto& proto = addNode(node, "If", {operands[0]});
  for (const Value* output : node.outputs()) proto.add_output(claim(output));
  for (size_t i = 0; const std::string name : {"then_branch", "else_branch"}) {
    Graph& branch = *node.subgraphs[i++];
    GraphProto& graph = addGraph(proto, name);
    const Names outputs = declare(file_.names, *graph.mutable_output(), graph.name(), typesOf(branch.outputs()));
    GraphWriter(file_, branch, graph, {operands.begin() + 1, operands.end()}).writeNodes(outputs);
  }
}

// ONNX tests the condition that it is given, and then the one that each pass leaves. So the While's condition is
// written twice: before the Loop, and at the end of its body.
void GraphWriter::emitWhile(const Node& node) {
  Graph& test = *node.subgraphs[0];
  Graph& pass = *node.subgraphs[1];
  const size_t count = node.outputs().size();
  Names operands = tensorsOf(node.inputs());
  Names inputs{"", GraphWriter(file_, test, proto_, operands).writeNodes()[0]};
  inputs.insert(inputs.end(), operands.begin(), operands.begin() + static_cast<ptrdiff_t>(count));
  NodeProto& proto = addNode(node, "Loop", inputs);
  for (const Value* output : node.outputs()) proto.add_output(claim(output));

  GraphProto& body = addGraph(proto, "body");
  const Type flag(DType::Bool, {});
  const Types variables = typesOf(node.outputs());
  const auto declareVariables = [&](auto& ends, std::string_view stem) {
    Names names = declare(file_.names, ends, text(body.name(), stem), variables);
    std::ranges::copy(names, operands.begin());
    return names;
  };
  declare(file_.names, *body.mutable_input(), body.name(), {Type(DType::Int64, {}), flag});
  const Names proceeds = declare(file_.names, *body.mutable_output(), body.name() + "/proceeds", {flag});
  declareVariables(*body.mutable_input(), "/now");
  GraphWriter passWriter(file_, pass, body, operands);
  passWriter.writeNodes(declareVariables(*body.mutable_output(), "/next"));
  GraphWriter(file_, test, body, operands).writeNodes(proceeds);
}

void GraphWriter::emitKept(const Node& node, const SourceOp& source) {
  const Names operands = tensorsOf(node.inputs(), true);
  auto operand = operands.begin();
  Names inputs;
  for (const bool isPresent : source.hasInput) inputs.push_back(isPresent ? *operand++ : "");
  std::map<std::string, std::string> captures;
  for (const std::string& name : source.captures) captures[name] = *operand++;

  NodeProto& proto = addNode(node, source.proto->op_type(), inputs);
  if (!domainOf(source.proto->domain()).empty()) {
    proto.set_domain(source.proto->domain());
    file_.importDomain(proto.domain(), source.opset);
  }
  for (size_t next = 0; const bool isPresent : source.hasOutput) {
    const Value* result = isPresent ? node.output(next++) : nullptr;
    proto.add_output(result ? claim(result) : "");
    // ONNX cannot infer the results of an op from another domain.
    if (result && proto.has_domain() && result->dtype() != DType::Other && !wanted_.contains(result->id()))
      describe(*proto_.add_value_info(), tensorOf(result), result->type());
  }
  for (const auto& [name, original] : source.attributes) {
    AttributeProto& attribute = *proto.add_attribute() = *original;
    attribute.set_name(name);
    if (attribute.has_g()) rename(*attribute.mutable_g(), captures, file_.names);
  }
}

}  // namespace ferry::onnx
