// What all graphs of one output file share: names, weights, and the model's own fields.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "formats/format.h"
#include "formats/onnx/file.h"
#include "formats/onnx/write/spelling.h"

namespace ferry::onnx {

class FileWriter {
 public:
  // `source` is null unless the model came from ONNX.
  FileWriter(const Model& model, const File* source, int64_t opset);

  // The name of an initializer that holds the constant. Large ones are in the main graph, where all subgraphs see
  // them. Small ones are in the graph that uses them, since shape inference looks no further.
  std::string initializer(GraphProto& graph, const Term& term, bool packsNibbles);
  NodeProto& addNode(GraphProto& graph, const Call& call);
  void useDomain(const std::string& domain);

  // Lays out the files.
  Written finish(const std::string& outputName);

  GraphProto& mainGraph() { return *file_.model.mutable_graph(); }

  const File* const source;
  const int64_t opset;
  Namer names;  // of tensors

 private:
  void copyAnnotations();
  SourcePtr moveWeightsOut(const std::string& location);

  File file_;
  Namer nodeNames_;
  Written written_;
  // Large constants are known by their source, which the entry keeps alive, and small ones by their graph and content.
  std::map<std::tuple<const void*, Ints, std::string>, std::pair<std::string, Constant>> initializers_;
  std::map<std::string, int64_t> domains_;
  std::set<std::string> usedDomains_;
};

}  // namespace ferry::onnx
