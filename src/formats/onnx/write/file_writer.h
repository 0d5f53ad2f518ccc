// What all graphs of one output file share: names, weights, and the model's own fields.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "formats/kit/emitter.h"
#include "formats/onnx/file.h"

namespace ferry::onnx {

class FileWriter {
 public:
  // `source` is null unless the model came from ONNX.
  FileWriter(const Target& target, const Model& model, const File* source, int64_t opset);

  // The name of an initializer that holds the constant. Large ones are in the main graph, where all subgraphs see
  // them. Small ones are in the graph that uses them, since shape inference looks no further.
  std::string initializer(GraphProto& graph, const Constant& constant, const std::string& wantedName,
                          bool packsNibbles);
  NodeProto& addNode(GraphProto& graph, std::string_view op, const std::string& wantedName, const Origin& origin);
  void importDomain(const std::string& domain, int64_t version);

  // Drops what no output depends on, and lays out the files.
  Written finish(const std::string& outputName);

  GraphProto& mainGraph() { return *file_.model.mutable_graph(); }

  const Target& target;
  const Model& model;
  const File* const source;
  const int64_t opset;
  UniqueNames names;  // of tensors

 private:
  void copyAnnotations();
  void sweep(GraphProto& graph, std::set<std::string>& used, std::vector<WrittenOp>& ops);
  SourcePtr moveWeightsOut(const std::string& location);

  File file_;
  UniqueNames nodeNames_;
  std::map<std::string, Origin> origins_;  // by node name
  // Large constants are known by their source, which the entry keeps alive, and small ones by their graph and content.
  std::map<std::tuple<const void*, Ints, std::string>, std::pair<std::string, Constant>> initializers_;
  std::map<std::string, int64_t> domains_;
  std::set<std::string> usedDomains_;
};

}  // namespace ferry::onnx
