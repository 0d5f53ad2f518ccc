#include "passes/duplicates.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"

namespace ferry {
namespace {

// Larger constants would have to be read just to be compared.
constexpr int64_t mostComparedBytes = 128;

class Merger {
 public:
  explicit Merger(Graph& graph) : graph_(graph) {}

  bool merge() {
    bool changed = false;
    for (Node* node : graph_.nodes()) {
      for (Value* input : Values(node->inputs())) mergeConstant(input->current());
      for (const auto& subgraph : node->subgraphs) changed |= Merger(*subgraph).merge();
      // An op that we cannot compute, such as a random one, may give another result each time.
      if (node->op().hasKernel() || node->op().kind().decompose) changed |= mergeNode(*node);
    }
    return changed;
  }

 private:
  void mergeConstant(Value* value) {
    const Constant* constant = value->constant();
    if (!constant || constant->byteCount() > mostComparedBytes || constant->dtype() == DType::Other) return;
    if (isSeen_.resize(graph_.valueCount()); isSeen_[value->id()]) return;
    isSeen_[value->id()] = true;
    const Tensor tensor = constant->load();
    const std::string_view content(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    Value* first = constants_.emplace(text(value->type(), content), value).first->second;
    if (first->type() == value->type()) graph_.replace(value, first);
  }

  bool mergeNode(Node& node) {
    std::string key(node.op().label());
    for (const Value* input : node.inputs()) key += text(" ", input->id());
    for (const Field& field : node.op().fields())
      if (field.kind == Field::Kind::Ints || field.kind == Field::Kind::Shape) appendText(key, field);
    std::vector<Node*>& alike = nodes_[key];
    // Results whose sizes depend on the data have symbols of their own, so their types keep them apart.
    const auto isTwin = [&](const Node* other) {
      return other->op() == node.op() && typesOf(other->outputs()) == typesOf(node.outputs());
    };
    const auto twin = std::ranges::find_if(alike, isTwin);
    if (twin == alike.end()) {
      alike.push_back(&node);
      return false;
    }
    for (size_t i = 0; i < node.outputs().size(); ++i) graph_.replace(node.output(i), (*twin)->output(i));
    (*twin)->origin = merged((*twin)->origin, node.origin);
    graph_.erase(&node);
    return true;
  }

  Graph& graph_;
  std::vector<bool> isSeen_;
  std::unordered_map<std::string, Value*> constants_;
  std::unordered_map<std::string, std::vector<Node*>> nodes_;
};

}  // namespace

bool removeDuplicates(Graph& graph) { return Merger(graph).merge(); }

}  // namespace ferry
