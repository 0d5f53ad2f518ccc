// Writes one graph of the IR into a GraphProto.
#pragma once

#include <map>
#include <set>

#include "formats/onnx/write/file_writer.h"
#include "formats/onnx/write/term.h"

namespace ferry::onnx {

struct SourceOp;
using Names = std::vector<std::string>;

class GraphWriter final : public GraphEmitter {
 public:
  // `inputs` are the tensors that the graph's inputs stand for. A subgraph's captures are tensors of outer graphs.
  GraphWriter(FileWriter& file, Graph& graph, GraphProto& proto, const Names& inputs);

  // Gives the tensors that hold the graph's outputs, wherever they are.
  Names writeNodes();
  // The same, with each output under the given name.
  void writeNodes(const Names& outputs);

 private:
  // The tensors that each call of one spelling gives.
  using CallOutputs = std::map<const Call*, Names>;

  void emit(const Node& node) override;
  void emitSpelling(const Node& node, const Terms& results);
  std::string write(const Node& node, const Term& term, CallOutputs& planned, std::set<const Call*>& done);
  void emitIf(const Node& node);
  void emitWhile(const Node& node);
  void emitKept(const Node& node, const SourceOp& source);

  std::string tensorOf(const Value* value, bool isKept = false);
  Names tensorsOf(const Values& values, bool isKept = false);
  // The name under which a node's result is to be written.
  std::string claim(const Value* result);
  NodeProto& addNode(const Node& node, std::string_view op, const Names& inputs);

  FileWriter& file_;
  GraphProto& proto_;
  std::map<size_t, std::string> tensors_;  // by the value's id
  std::map<size_t, std::string> wanted_;
};

// A tensor's type; one that the IR cannot name has none. Dynamic axes are named only if `namesAxes`.
void describe(ValueInfoProto& info, const std::string& name, const Type& type, bool namesAxes = false);

}  // namespace ferry::onnx
