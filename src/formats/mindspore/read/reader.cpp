// Lists a .ms file's subgraphs. Those that are reached by calls become part of the calling node.
#include "formats/mindspore/read/reader.h"

#include <algorithm>
#include <map>
#include <span>

#include "formats/mindspore/read/flow.h"
#include "formats/mindspore/read/reading.h"
#include "formats/mindspore/read/shapeless_inputs.h"
#include "formats/mindspore/read/tensors.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

const std::vector<Respelling>& allRespellings() {
  static const std::vector<Respelling> all = [] {
    std::vector<Respelling> rows;
    for (const auto family :
         {arithmeticRespellings, imageRespellings, layerRespellings, movementRespellings, selectionRespellings})
      for (const Respelling& row : family()) rows.push_back(row);
    return rows;
  }();
  return all;
}

std::string opNameOf(const fb::Node& node) {
  const auto* custom = node.primitive() ? node.primitive()->value_as_Custom() : nullptr;
  if (custom) return text("Custom:", stringOf(custom->type()));
  const std::string_view name = fb::EnumNameKind(primitiveOf(node));
  return name.empty() ? text("Primitive", static_cast<int>(primitiveOf(node))) : std::string(name);
}

void refuseTraining(const fb::MetaGraph& graph) {
  for (const fb::Node* node : itemsOf(graph.nodes()))
    if (const std::string op = opNameOf(*node);
        op.ends_with("Grad") || op.starts_with("Adam") || op == "SGD" || op == "ApplyMomentum")
      unsupported("it is a training graph (the node ", stringOf(node->name()), " is a ", op,
                  "). Export the model for inference, or name its results with ", option("outputs"));
}

// What the nodes' translations keep alive.
struct Content {
  FlatbufferFile buffer;
  const fb::MetaGraph& graph = buffer.verifiedRoot<fb::MetaGraph>();
};

// The model owns this. Calling nodes hold a plain pointer to it, since owning it from inside a subgraph would be a
// cycle.
struct Callees {
  std::optional<Flow> flow;
};

struct Outline {
  std::string name;
  Ints inputs;
  Ints outputs;
  Ints nodes;
};

class SubgraphLister {
 public:
  SubgraphLister(std::shared_ptr<const Content> content, const std::vector<ListedTensor>& tensors,
                 const Callees* callees)
      : content_(std::move(content)), graph_(content_->graph), tensors_(tensors), callees_(callees) {}

  // `awaited` holds the model's outputs. Listing the main subgraph removes those that it makes itself; the rest come
  // from whichever subgraph runs last.
  Step list(const Outline& outline, bool isMain, Ints& awaited) {
    listing_->inputs = endsFor(outline.inputs);
    const fb::Node* tailCall = nullptr;
    for (const int64_t index : outline.nodes) {
      const fb::Node& node = *itemAt(graph_.nodes(), index, "node");
      const Kind kind = primitiveOf(node);
      const auto* call = kind == Kind::Call ? node.primitive()->value_as_Call() : nullptr;
      if (kind == Kind::PartialFusion || kind == Kind::Switch)
        closures_[itemAt(node.outputs(), 0, "output")] = &node;
      else if (kind != Kind::Call)
        addPrimitive(node);
      else if (call && !call->is_tail_call())
        addCall(node, intsOf(node.outputs()));
      else
        tailCall = &node;
    }

    Step step{listing_};
    const auto isHere = [&](int64_t tensor) { return ids_.contains(tensor); };
    Ints outputs;
    if (isMain) {
      outputs = awaited;
      std::erase_if(awaited, isHere);
      if (tailCall) addCall(*tailCall, awaited);
    } else if (tailCall) {
      step.jumps = jumpsOf(*tailCall, outputs);
    } else {
      outputs = !awaited.empty() && std::ranges::all_of(awaited, isHere) ? awaited : outline.outputs;
    }
    listing_->outputs = endsFor(outputs);
    for (const auto& [tensor, closure] : closures_) addForShow(*closure);
    if (!isMain && tailCall) addForShow(*tailCall);
    if (!isMain) listing_->name = outline.name;
    return step;
  }

 private:
  std::vector<TensorId> idsFor(const Ints& tensors) {
    std::vector<TensorId> ids;
    for (const int64_t tensor : tensors) {
      itemAt(graph_.tensors(), tensor, "tensor");
      const auto [entry, isNew] = ids_.emplace(tensor, listing_->tensors.size());
      if (isNew) listing_->tensors.push_back(tensors_[tensor]);
      ids.push_back(entry->second);
    }
    return ids;
  }

  std::vector<ListedEnd> endsFor(const Ints& tensors) {
    std::vector<ListedEnd> ends;
    for (const TensorId id : idsFor(tensors)) ends.push_back({listing_->tensors[id].name, id});
    return ends;
  }

  ListedNode& addNode(const fb::Node& node, const Ints& inputs, const Ints& outputs) {
    return listing_->nodes.emplace_back(stringOf(node.name()), opNameOf(node), idsFor(inputs), idsFor(outputs));
  }

  void addPrimitive(const fb::Node& node) {
    ListedNode& listed = addNode(node, intsOf(node.inputs()), intsOf(node.outputs()));
    listed.attributes = [content = content_, &node] { return attributesOf(content->buffer, node); };
    const auto row = std::ranges::find(allRespellings(), primitiveOf(node), &Respelling::kind);
    if (row == allRespellings().end()) return;
    listed.translate = [content = content_, &node, row](const Translation& t) {
      return respell(row->read, Reading(t, content->graph, node, row->variant));
    };
  }

  void addCall(const fb::Node& call, const Ints& outputs) {
    Ints operands;
    const std::vector<Step::Jump> jumps = jumpsOf(call, operands);
    ListedNode& listed = addNode(call, operands, outputs);
    listed.translate = [callees = callees_, jumps](const Translation& t) { return callees->flow->follow(t, jumps); };
    listed.storedWiring = Wiring{idsFor(intsOf(call.inputs())), listed.outputs};
  }

  // A node that has become part of a jump. It has no results, so it is never translated.
  void addForShow(const fb::Node& node) {
    ListedNode& listed = addNode(node, {}, {});
    listed.attributes = [content = content_, &node] { return attributesOf(content->buffer, node); };
    listed.storedWiring = Wiring{idsFor(intsOf(node.inputs())), idsFor(intsOf(node.outputs()))};
  }

  // Adds any condition, and the arguments of each jump, to `operands`.
  std::vector<Step::Jump> jumpsOf(const fb::Node& call, Ints& operands) const {
    const fb::Node& callee = closureAt(call, 0);
    if (primitiveOf(callee) != Kind::Switch) return {jumpOf(callee, operands)};
    operands.push_back(itemAt(callee.inputs(), 0, "condition"));
    return {jumpOf(closureAt(callee, 1), operands), jumpOf(closureAt(callee, 2), operands)};
  }

  const fb::Node& closureAt(const fb::Node& node, int64_t slot) const {
    const auto closure = closures_.find(itemAt(node.inputs(), slot, "input"));
    if (closure == closures_.end())
      unsupported("the node ", stringOf(node.name()), " calls a subgraph that is chosen elsewhere");
    return *closure->second;
  }

  Step::Jump jumpOf(const fb::Node& node, Ints& operands) const {
    if (primitiveOf(node) != Kind::PartialFusion)
      unsupported("the node ", stringOf(node.name()), " is a Switch within a Switch");
    const auto* partial = node.primitive()->value_as_PartialFusion();
    const int64_t destination = partial ? partial->subgraph() : 0;
    itemAt(graph_.subgraphs(), destination, "subgraph");
    if (destination == 0) unsupported("the node ", stringOf(node.name()), " calls the main graph");
    const Ints arguments = intsOf(node.inputs());
    operands.insert(operands.end(), arguments.begin(), arguments.end());
    return {static_cast<size_t>(destination), arguments.size()};
  }

  std::shared_ptr<const Content> content_;
  const fb::MetaGraph& graph_;
  const std::vector<ListedTensor>& tensors_;
  const Callees* callees_;
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  std::map<int64_t, TensorId> ids_;
  std::map<int64_t, const fb::Node*> closures_;
};

std::vector<Outline> outlinesOf(const fb::MetaGraph& graph) {
  std::vector<Outline> outlines;
  for (const fb::Subgraph* subgraph : itemsOf(graph.subgraphs()))
    outlines.push_back({stringOf(subgraph->name()), intsOf(subgraph->inputs()), intsOf(subgraph->outputs()),
                        intsOf(subgraph->nodes())});
  if (outlines.empty()) outlines.push_back({.nodes = sequence(0, itemsOf(graph.nodes()).size())});
  outlines[0].inputs = intsOf(graph.inputs());
  return outlines;
}

std::string_view identifierOf(const ModelFile& file) { return file.head().size() < 8 ? "" : file.head().substr(4, 4); }

}  // namespace

Recognition recognise(const ModelFile& file) {
  if (identifierOf(file) == fb::MetaGraphIdentifier() || identifierOf(file) == "MSL1") return Recognition::Surely;
  const bool isUnmarked = identifierOf(file) == std::string_view("\0\0\0\0", 4);
  return isUnmarked && file.name().ends_with(".ms") ? Recognition::Perhaps : Recognition::No;
}

ListedModel read(const ModelFile& file, const ImportOptions& options) {
  if (identifierOf(file) != fb::MetaGraphIdentifier())
    unsupported(
        "it has the schema of MindSpore Lite 1.1 or older, which today's runtime cannot read either. Convert its "
        "source again");
  const auto content =
      std::make_shared<const Content>(FlatbufferFile(file.content(), {fb::MetaGraph::VT_TENSORS, fb::Tensor::VT_DATA}));
  const fb::MetaGraph& graph = content->graph;
  if (graph.obfuscated()) unsupported("it is obfuscated");
  if (options.outputs.empty()) refuseTraining(graph);

  const std::vector<ListedTensor> tensors = listTensors(file, content->buffer, graph);
  const auto callees = std::make_shared<Callees>();
  Ints awaited = intsOf(graph.outputs());
  std::vector<Step> steps;
  for (const Outline& outline : outlinesOf(graph))
    steps.push_back(SubgraphLister(content, tensors, callees.get()).list(outline, steps.empty(), awaited));

  const std::shared_ptr<Listing> main = std::move(steps[0].listing);
  const auto call = std::ranges::find(main->nodes, "Call", &ListedNode::op);
  if (call != main->nodes.end())
    for (const Step& step : std::span(steps).subspan(1)) call->subgraphs.push_back(step.listing);
  callees->flow.emplace(std::move(steps));

  ListedModel model{{main}, {.original = callees}};
  for (const ListedEnd& input : main->inputs) settleRank(*main, input, options);
  return model;
}

std::vector<std::string> readOps() {
  std::vector<std::string> names{"Call", "PartialFusion", "Switch"};
  for (const Respelling& row : allRespellings()) names.emplace_back(fb::EnumNameKind(row.kind));
  return names;
}

}  // namespace ferry::mindspore
