#include "formats/import/translation.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "formats/import/schedule.h"
#include "ir/core_ops.h"

namespace ferry {
namespace {

constexpr int mostNesting = 100;
constexpr int64_t mostTranslations = 5'000'000;  // functions that call each other twice multiply
constexpr const char* unknownOp = "we do not know this op";

// Ends the translation of a node whose nested listing had problems, which are on record already.
struct Abandoned {};

bool branchesOnSizes(const ListedNode& node, const Values& inputs) {
  return node.subgraphs.size() == 2 && !inputs.empty() && inputs[0] && inputs[0]->producedBy<Sizes>() &&
         inputs[0]->dtype() == DType::Bool;
}

// The values of one listing's tensors during one translation of it.
class Frame {
 public:
  Frame(Builder& b, Listing& listing, RegionId region)
      : b(b), listing(listing), region(region), isGuess(listing.tensors.size()), values_(listing.tensors.size()) {}

  // Null if the tensor could not be translated.
  Value* get(TensorId id) {
    if (id == absent) return nullptr;
    if (const auto& constant = listing.tensors[id].constant; constant && !values_[id]) set(id, b.constant(*constant));
    return values_[id];
  }

  void set(TensorId id, Value* value) {
    if (id == absent || !value || values_[id]) return;  // a cut may have made it an input
    values_[id] = value;
    listing.tensors[id].inferred = value->type();
    if (value->name.empty()) value->name = listing.tensors[id].name;
  }

  Values getAll(const std::vector<TensorId>& ids) {
    Values values;
    for (const TensorId id : ids) values.push_back(get(id));
    return values;
  }

  Builder& b;
  Listing& listing;
  RegionId region;
  std::vector<bool> isGuess;  // for tensors downstream of a problem

 private:
  Values values_;
};

}  // namespace

class Importer {
 public:
  Importer(const ImportOptions& options, Model& model, const BranchChoices& choices)
      : options(options), model_(model), choices_(choices) {
    for (const SourceNode& node : model.sourceNodes)
      sourceIds_.emplace(text(node.op, " ", node.name), sourceIds_.size());
  }

  Signature import(Listing& listing, const Types& types) {
    Signature signature{.key = listing.name, .graph = std::make_unique<Graph>()};
    Graph& graph = *signature.graph;
    Builder b(graph);
    Frame frame(b, listing, outermostRegion);
    std::vector<TensorId> given = tensorsOf(listing.inputs);
    std::vector<TensorId> wanted = tensorsOf(listing.outputs);
    for (size_t i = 0; i < types.size(); ++i) {
      frame.set(given[i], graph.addInput(types[i], listing.inputs[i].name));
      signature.inputNames.push_back(listing.inputs[i].name);
    }
    for (const ListedEnd& output : listing.outputs) signature.outputNames.push_back(output.name);

    for (const ListedState& state : listing.states) {
      given.push_back(state.before);
      const bool isReset = options.state == StateHandling::Reset;
      frame.set(state.before, isReset ? b.constant(state.initial) : graph.addInput(state.initial.type(), state.name));
      if (!isReset) wanted.push_back(state.after);
      if (options.state == StateHandling::Keep) signature.states.push_back({state.name, state.initial});
      if (options.state == StateHandling::Expose) {
        signature.inputNames.push_back(state.name);
        signature.outputNames.push_back(state.name + "_next");
      }
    }

    Values outputs = translate(frame, given, wanted);
    if (!model_.problems.empty()) outputs = salvage(frame, wanted);
    graph.setOutputs(outputs);
    return signature;
  }

  Values call(Builder& b, Listing& listing, const Values& arguments) {
    const Frame& caller = *current_;
    checkIndices(listing);
    if (arguments.size() != listing.inputs.size())
      invalid("it passes ", arguments.size(), " values to a graph with ", listing.inputs.size(), " inputs");
    if (nesting_ > mostNesting) fail(ErrorCode::TooLarge, "graphs and functions nest more than ", mostNesting, " deep");
    Frame frame(b, listing, &b.graph() == &caller.b.graph() ? caller.region : ++lastRegion_);
    for (size_t i = 0; i < arguments.size(); ++i) frame.set(listing.inputs[i].tensor, arguments[i]);
    const Origin origin = b.origin;
    const std::vector<Element> quantizedResults = b.quantizedResults;
    const int failures = failures_;
    const Values results = translate(frame, tensorsOf(listing.inputs), tensorsOf(listing.outputs));
    if (failures_ > failures) throw Abandoned();
    b.origin = origin;
    b.quantizedResults = quantizedResults;
    return results;
  }

  void warn(const Origin& origin, const Message& cause) {
    const Message warning = origin.empty() ? cause : message(model_.sourceNodes[origin[0]].name, ": ", cause);
    std::vector<Message>& warnings = model_.annotations.warnings;
    if (!std::ranges::contains(warnings, warning.words, &Message::words)) warnings.push_back(warning);
  }

  const ImportOptions& options;
  std::vector<Branching> branchings;
  std::set<RegionId> invalidRegions;

 private:
  Values translate(Frame& frame, const std::vector<TensorId>& given, const std::vector<TensorId>& wanted) {
    const std::vector<size_t> order = schedule(frame.listing, given, wanted);
    std::vector<bool> isUsed(frame.listing.tensors.size());
    for (const TensorId id : wanted) isUsed[id] = true;
    for (const size_t index : order)
      for (const TensorId id : frame.listing.nodes[index].inputs)
        if (id != absent) isUsed[id] = true;
    for (const size_t index : order) translateOrRecord(frame, frame.listing.nodes[index], isUsed);
    return frame.getAll(wanted);
  }

  void translateOrRecord(Frame& frame, const ListedNode& node, const std::vector<bool>& isUsed) {
    if (++translations_ > mostTranslations)
      fail(ErrorCode::TooLarge, "the model has more than ", mostTranslations, " nodes");
    const Origin origin = originOf(frame.listing, node);
    const bool isGuess =
        std::ranges::any_of(node.inputs, [&](TensorId id) { return id != absent && frame.isGuess[id]; });
    const int nesting = nesting_++;
    const Frame* const outer = std::exchange(current_, &frame);
    bool isDone = false;
    try {
      if (!node.translate) unsupported(unknownOp);
      const auto isMissing = [&](TensorId id) { return id != absent && frame.isGuess[id] && !frame.get(id); };
      if (std::ranges::any_of(node.inputs, isMissing)) throw Abandoned();
      frame.b.origin = origin;
      translate(frame, node, isUsed);
      isDone = true;
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;
      const bool isInvalid = error.code == ErrorCode::InvalidModel;
      if (!isGuess || !isInvalid) model_.problems.push_back({origin, error.message, isInvalid});
      if (!isGuess && isInvalid) invalidRegions.insert(frame.region);
    } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): the cause is on record
    }
    nesting_ = nesting;
    current_ = outer;
    failures_ += isDone ? 0 : 1;
    if (!isDone) recordUnknownOpsWithin(node);
    if (!isDone || isGuess) guessResults(frame, node);
  }

  // A failure ends a node's translation, perhaps before it has reached all of its bodies.
  void recordUnknownOpsWithin(const ListedNode& failed) {
    for (std::vector bodies = failed.subgraphs; !bodies.empty();) {
      const Listing& body = *bodies.back();
      bodies.pop_back();
      if (!searchedBodies_.insert(&body).second) continue;
      checkIndices(body);
      for (const ListedNode& node : body.nodes) {
        if (!node.translate && !node.outputs.empty()) model_.problems.push_back({originOf(body, node), unknownOp});
        bodies.insert(bodies.end(), node.subgraphs.begin(), node.subgraphs.end());
      }
    }
  }

  void translate(Frame& frame, const ListedNode& node, const std::vector<bool>& isUsed) {
    frame.b.quantizedResults.clear();
    for (const TensorId id : node.outputs) {
      const bool isDeclared = id != absent && frame.listing.tensors[id].declared;
      frame.b.quantizedResults.push_back(isDeclared ? frame.listing.tensors[id].declared->element : Element());
    }
    Values inputs = frame.getAll(node.inputs);
    const bool isBranch = branchesOnSizes(node, inputs);
    const size_t branching = branchings.size();
    if (isBranch) branchings.push_back({&node, frame.b.origin, frame.region});
    if (const auto choice = choices_.find(&node); isBranch && choice != choices_.end())
      inputs[0] = frame.b.scalar(choice->second ? 1 : 0, DType::Bool);
    const NodeAttributes attributes = node.attributes ? node.attributes() : NodeAttributes();
    Values results = node.translate({frame.b, *this, inputs, attributes, node.outputs.size()});
    attributes.refuseUnread();
    const auto isUnranked = [](const Value* value) { return value && !value->type().isRanked(); };
    if (isBranch) branchings[branching].leavesRankOpen = std::ranges::any_of(results, isUnranked);
    results.resize(node.outputs.size());
    for (size_t i = 0; i < results.size(); ++i)
      if (!results[i] && node.outputs[i] != absent && isUsed[node.outputs[i]])
        unsupported("we cannot compute its output number ", i + 1);
    for (size_t i = 0; i < results.size(); ++i) frame.set(node.outputs[i], results[i]);
    if (inputs.empty() && results.size() == 1 && results[0] && results[0]->constant() && node.outputs[0] != absent)
      frame.listing.tensors[node.outputs[0]].folded = *results[0]->constant();
  }

  // Gives a failed node stand-in results of the declared types, so that later nodes can report their problems too.
  void guessResults(Frame& frame, const ListedNode& node) const {
    for (const TensorId id : node.outputs) {
      if (id == absent) continue;
      frame.isGuess[id] = true;
      const std::optional<Type>& declared = frame.listing.tensors[id].declared;
      if (nesting_ == 0 && !frame.get(id) && declared && declared->isRanked())
        frame.set(id, frame.b.graph().addInput(*declared));
    }
  }

  // The last values before each problem. As outputs they keep the translated part alive for the target to judge.
  Values salvage(Frame& frame, const std::vector<TensorId>& wanted) {
    std::vector<TensorId> ends = wanted;
    for (const ListedNode& node : frame.listing.nodes) {
      if (std::ranges::none_of(node.outputs, [&](TensorId id) { return id != absent && frame.isGuess[id]; })) continue;
      ends.insert(ends.end(), node.inputs.begin(), node.inputs.end());
    }
    Values values = frame.getAll(ends);
    std::erase_if(values, [](const Value* value) { return !value || value->constant(); });
    return values;
  }

  Origin originOf(const Listing& listing, const ListedNode& node) {
    Origin origin;
    for (const std::string& name : node.origins.empty() ? std::vector{nameOf(listing, node)} : node.origins) {
      const auto [entry, isNew] = sourceIds_.emplace(text(node.op, " ", name), model_.sourceNodes.size());
      if (isNew) model_.sourceNodes.push_back({name, node.op});
      origin = merged(origin, {entry->second});
    }
    return origin;
  }

  Model& model_;
  const BranchChoices& choices_;
  std::unordered_map<std::string, uint32_t> sourceIds_;
  std::set<const Listing*> searchedBodies_;
  const Frame* current_ = nullptr;  // of the node that is being translated
  RegionId lastRegion_ = outermostRegion;
  int nesting_ = 0;
  int failures_ = 0;
  int64_t translations_ = 0;
};

Values Translation::call(Builder& builder, Listing& listing, const Values& arguments) const {
  return importer.call(builder, listing, arguments);
}

const ImportOptions& Translation::options() const { return importer.options; }

void Translation::warn(const Message& warning) const { importer.warn(b.origin, warning); }

Translated translate(Listing& listing, const Types& inputs, const ImportOptions& options, Model& model,
                     const BranchChoices& choices) {
  Importer importer(options, model, choices);
  return {importer.import(listing, inputs), std::move(importer.branchings), std::move(importer.invalidRegions)};
}

}  // namespace ferry
