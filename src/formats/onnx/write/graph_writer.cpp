#include "formats/onnx/write/graph_writer.h"

#include "formats/onnx/source_op.h"
#include "formats/onnx/tensors.h"

namespace ferry::onnx {
namespace {

using Names = std::vector<std::string>;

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

// Gives the tensors of a kept subgraph names that the new file does not use, and points its captures at their tensors.
void rename(GraphProto& graph, std::map<std::string, std::string> renamed, FileWriter& file) {
  std::set<std::string> local;
  const auto define = [&](std::string& name) {
    if (name.empty()) return;
    if (local.insert(name).second) renamed[name] = file.names.claim(name);
    name = renamed[name];
  };
  for (ValueInfoProto& input : *graph.mutable_input()) define(*input.mutable_name());
  for (TensorProto& tensor : *graph.mutable_initializer()) define(*tensor.mutable_name());
  for (SparseTensorProto& tensor : *graph.mutable_sparse_initializer())
    define(*tensor.mutable_values()->mutable_name());
  for (NodeProto& node : *graph.mutable_node())
    for (std::string& output : *node.mutable_output()) define(output);
  for (NodeProto& node : *graph.mutable_node()) {
    file.useDomain(node.domain());
    for (std::string& input : *node.mutable_input()) input = renamed[input];
    for (AttributeProto& attribute : *node.mutable_attribute())
      if (attribute.has_g()) rename(*attribute.mutable_g(), renamed, file);
  }
  for (auto* infos : {graph.mutable_output(), graph.mutable_value_info()})
    for (ValueInfoProto& info : *infos) info.set_name(renamed[info.name()]);
}

class GraphWriter {
 public:
  explicit GraphWriter(FileWriter& file) : file_(file) {}

  void write(const Block& block, GraphProto& graph) {
    for (const Call* call : block.calls) {
      NodeProto& node = file_.addNode(graph, *call);
      call->isKept ? fillKept(node, *call, graph) : fill(node, *call, graph);
    }
  }

 private:
  const std::string& nameOf(const Term& term) {
    std::string& name = names_[&term];
    if (name.empty()) name = file_.names.claim(term);
    return name;
  }

  Names inputsOf(const Call& call, GraphProto& graph) {
    const bool packsNibbles = call.isKept || file_.opset >= firstOpsetWithNibbles;
    Names names;
    for (const Term* input : call.inputs)
      names.push_back(!input              ? ""
                      : input->constant() ? file_.initializer(graph, *input, packsNibbles)
                                          : nameOf(*input));
    return names;
  }

  void fill(NodeProto& node, const Call& call, GraphProto& graph) {
    Names inputs = inputsOf(call, graph);
    while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
    for (const std::string& input : inputs) node.add_input(input);
    for (const Term* output : call.outputs) node.add_output(nameOf(*output));
    for (const Attribute& attribute : call.attributes) {
      AttributeProto& written = *node.add_attribute();
      written.set_name(std::string(attribute.name));
      std::visit(AttributeWriter{written}, attribute.content);
    }
    if (call.op == "Loop") addGraph(node, "body", call.blocks[0]);
    if (call.op != "If") return;
    addGraph(node, "then_branch", call.blocks[0]);
    addGraph(node, "else_branch", call.blocks[1]);
  }

  void addGraph(NodeProto& node, const std::string& name, const Block& block) {
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    GraphProto& graph = *AttributeWriter{attribute}.as(AttributeProto::GRAPH).mutable_g();
    graph.set_name(text(node.name(), "/", name));
    for (const Term* input : block.inputs) describe(*graph.add_input(), nameOf(*input), input->type);
    write(block, graph);
    // A loop's variables keep the types that hold for every pass.
    for (size_t i = 0; i < block.outputs.size(); ++i)
      describe(*graph.add_output(), nameOf(*block.outputs[i]),
               (i + 1 < block.inputs.size() ? block.inputs[i + 1] : block.outputs[i])->type);
  }

  void fillKept(NodeProto& node, const Call& call, GraphProto& graph) {
    const SourceOp& source = *keptSourceOf(*call.node);
    const Names operands = inputsOf(call, graph);
    auto operand = operands.begin();
    for (const bool isPresent : source.hasInput) node.add_input(isPresent ? *operand++ : "");
    std::map<std::string, std::string> captures;
    for (const std::string& name : source.captures) captures[name] = *operand++;

    auto result = call.outputs.begin();
    for (const bool isPresent : source.hasOutput) node.add_output(isPresent ? nameOf(**result++) : "");
    // ONNX cannot infer the results of an op from another domain.
    for (const Term* output : call.outputs)
      if (node.has_domain() && output->dtype() != DType::Other && !output->isEnd)
        describe(*graph.add_value_info(), nameOf(*output), output->type);

    for (const auto& [name, original] : source.attributes) {
      AttributeProto& attribute = *node.add_attribute() = *original;
      attribute.set_name(name);
      if (attribute.has_g()) rename(*attribute.mutable_g(), captures, file_);
    }
  }

  FileWriter& file_;
  std::map<const Term*, std::string> names_;
};

}  // namespace

void writeNodes(FileWriter& file, const Block& main) { GraphWriter(file).write(main, file.mainGraph()); }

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
