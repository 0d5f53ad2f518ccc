// TensorFlow's dataflow graph, in a form that can be rewired. The stages in structure.h turn its calls, frames,
// switches and variables into plain data flow with nested regions, which is what a Listing can hold.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "base/message.h"
#include "formats/tensorflow/attributes.h"

namespace ferry::tf {
class FunctionDef;
class GraphDef;
}  // namespace ferry::tf

namespace ferry::tensorflow {

class Messages;
struct Step;

constexpr int mostResults = 1 << 14;

// One result of a step.
struct Port {
  bool operator==(const Port&) const = default;
  bool operator<(const Port& other) const;

  Step* step = nullptr;
  int index = 0;
};
using Ports = std::vector<Port>;

// The steps that lie between some ports and others.
struct Region {
  Ports parameters;
  Ports results;
  std::vector<Step*> effects;  // steps that run although no result uses them
};

// What the steps that share a tensor list do with it.
struct ListUse {
  bool grows = false;     // a write beyond the end makes it longer
  bool isAlike = false;   // it is stacked, or the model says that its elements have one shape
  bool isJoined = false;  // it is written in order and then concatenated, so only the joined rows need be kept
};

// A node. Those with regions are of two kinds:
//   If, Case  (selector, arguments...): each region is a branch that takes the arguments. If lists false first.
//   While     (variables...): the regions are the condition and the body.
struct Step {
  // Whether its op is in a list of names.
  bool is(std::string_view ops) const;
  bool isLoop() const { return !regions.empty() && is("While StatelessWhile"); }
  // A missing input is an error.
  Port input(size_t index) const;

  size_t id;
  std::string name;
  std::string op;
  Attributes attributes;
  Ports inputs;
  std::vector<Step*> controls;
  std::vector<Region> regions;
  bool isInlined = false;
  int callDepth = 0;
  size_t scope = 0;                 // the same for the steps of one copy of a function
  std::optional<Constant> weights;  // of a constant or a variable, from another file
  std::string storedType;           // of those weights, if the file has them in fewer bits
  std::optional<Type> type;         // of a placeholder, where more is known than its attributes say
  ListUse listUse;
  Message problem;  // why it cannot be translated, which only matters if an output needs it
};

struct ManifestEntry {
  Constant constant;
  std::string storedType;
};

// The values of constants that a file keeps apart from its nodes, by the nodes' names.
using Manifest = std::map<std::string, ManifestEntry>;

class Program {
 public:
  Program() = default;
  // Holds the graph's own nodes at first.
  Program(std::shared_ptr<const Messages> messages, const tf::GraphDef& graph, std::optional<Manifest> manifest = {});

  Step& add(std::string name, std::string op, Ports inputs = {});
  // Adds a copy of a function's nodes, named after `prefix`, with a new step for each parameter.
  Region instantiate(const std::string& function, const std::string& prefix, int callDepth);
  bool hasFunction(const std::string& name) const { return functions_.contains(name); }

  // Among the graph's own nodes: "name" or "name:1".
  std::optional<Port> find(std::string_view tensor) const;
  Port get(std::string_view tensor) const;
  // In the file's order.
  const std::vector<Step*>& graphSteps() const { return graphSteps_; }
  // The value of a constant, or of a variable that a checkpoint holds.
  Constant constantOf(const Step& step) const;

 private:
  using Names = std::map<std::string, Step*, std::less<>>;
  template <class Nodes>
  std::vector<Step*> addNodes(const Nodes& nodes, const std::string& prefix, Names& names,
                              std::string_view function = "");

  std::shared_ptr<const Messages> messages_;
  std::optional<Manifest> manifest_;
  std::deque<Step> steps_;
  std::vector<Step*> graphSteps_;
  Names names_;
  std::map<std::string, const tf::FunctionDef*> functions_;
};

// Lists of names have spaces between them. The position of a missing name is -1.
std::string_view takeWord(std::string_view& words);
int positionIn(std::string_view words, std::string_view word);

enum class Edges : uint8_t { Data, DataAndControl };

// The steps of a region, without those of nested regions, each after its inputs except where an edge closes a cycle.
// `prepare` sees each step before its edges are followed, and may change them.
std::vector<Step*> stepsOf(const Region& region, Edges edges = Edges::DataAndControl,
                           const std::function<void(Step&)>& prepare = {});
// The same with those of nested regions, at any depth.
std::vector<Step*> allStepsOf(const Region& region, const std::function<void(Step&)>& prepare = {});

// The input that a result merely hands on, if it does.
std::optional<Port> handedOn(Port port);
// Back through any number of Identity nodes, and of calls that have been inlined.
Port withoutIdentities(Port port);

}  // namespace ferry::tensorflow
