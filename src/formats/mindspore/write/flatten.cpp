// The runtime has no If or While, only tail calls. Whatever follows a branch or a loop becomes a subgraph of its own,
// and every tensor that is still needed travels along as an argument:
//
//   main: ... Call(Switch(c, Partial(yes), Partial(no)))     yes, no: ... Call(Partial(after))
//   main: ... Call(Partial(test))     test: ... Call(Switch(c, Partial(body), Partial(after)))
//                                     body: ... Call(Partial(test))
//
// In such a model, shapes are inferred again only on entering a subgraph with arguments of new shapes. So a subgraph
// also ends after operations that measure data, and their results are passed on to the end of their block.
#include "formats/mindspore/write/flatten.h"

#include <algorithm>

namespace ferry::mindspore {
namespace {

struct ById {
  bool operator()(const Term* a, const Term* b) const { return a->id < b->id; }
};

using TermSet = std::set<Term*, ById>;

// Whether the call sets its result's shape afresh each time that it runs. All others keep the shapes that they once
// inferred, until the shape of one of their inputs changes.
bool measuresData(const Call* call) {
  return call->op == "NonMaxSuppression" || (call->op == "Where" && call->inputs.size() == 1);
}

Call* idleReaderOf(Program& program, Term* term) {
  const bool isBool = term->dtype() == DType::Bool;  // whose Shape crashes
  return program.addCall(isBool ? "LogicalNot" : "Shape", {term},
                         {Type::unranked(isBool ? DType::Bool : DType::Int32)});
}

// The first argument that is not int64 picks the kernel of a Partial, and there is none for bytes.
bool lacksPartialKernel(const Terms& arguments) {
  const auto first = std::ranges::find_if(arguments, [](const Term* term) { return term->dtype() != DType::Int64; });
  if (first == arguments.end()) return !arguments.empty();
  return (*first)->dtype() == DType::Int8 || (*first)->dtype() == DType::UInt8;
}

// A subgraph that is being filled, and its own copies of the tensors that were passed to it.
struct Place {
  size_t subgraph = 0;
  std::map<Term*, Term*> copies;

  Terms local(Terms tensors) const {
    for (Term*& tensor : tensors)
      if (const auto copy = copies.find(tensor); copy != copies.end()) tensor = copy->second;
    return tensors;
  }
};

class Flattener {
 public:
  Flattener(Program& program, bool hasControlFlow) : program_(program), hasControlFlow_(hasControlFlow) {}

  // Gives the place where the block ends. The tensors in `kept` are still at hand there.
  Place lay(Place place, const Block& block, const TermSet& kept) {
    std::vector<TermSet> neededLater;
    TermSet needed = kept;
    addNeeds(block, needed, &neededLater);
    for (size_t index = 0; index < block.calls.size(); ++index) {
      Call* operation = block.calls[index];
      if (operation->blocks.empty()) append(place, operation);
      if (!endsSubgraph(block, index)) continue;
      const TermSet& later = neededLater.back();
      if (operation->blocks.empty())
        place = layJump(place, operation, later);
      else
        place = operation->op == "Call" ? layLoop(place, operation, later) : layBranches(place, operation, later);
      neededLater.pop_back();
    }
    return place;
  }

 private:
  bool endsSubgraph(const Block& block, size_t index) const {
    const Call* operation = block.calls[index];
    const bool nextMeasures = index + 1 < block.calls.size() && measuresData(block.calls[index + 1]);
    return !operation->blocks.empty() || (hasControlFlow_ && measuresData(operation) && !nextMeasures);
  }

  Place layJump(const Place& place, Call* operation, const TermSet& later) {
    const Terms arguments = joined(operation->outputs, later);
    Place after = open(arguments);
    call(place, operation, {after, arguments});
    return after;
  }

  Place layBranches(const Place& place, Call* operation, const TermSet& later) {
    TermSet needed = later;
    addNeeds(operation, needed);
    const Terms arguments = joined(Terms(), needed);
    const std::vector<Place> branches{open(arguments), open(arguments)};
    branch(place, operation, operation->inputs[0], {branches[0], arguments}, {branches[1], arguments});
    const std::vector<Place> ends{lay(branches[0], operation->blocks[0], later),
                                  lay(branches[1], operation->blocks[1], later)};
    Place after = open(joined(operation->outputs, later));
    for (size_t i = 0; i < ends.size(); ++i)
      call(ends[i], operation, {after, joined(operation->blocks[i].outputs, later)});
    return after;
  }

  Place layLoop(const Place& place, Call* operation, const TermSet& later) {
    const Terms& variables = operation->outputs;
    TermSet invariant = later;
    for (const Block& block : operation->blocks) addNeeds(block, invariant);
    for (Term* variable : variables) invariant.erase(variable);
    const Terms all = joined(variables, invariant);

    const Place test = open(all);
    call(place, operation, {test, joined(operation->inputs, invariant)});
    const Place tested = lay(test, operation->blocks[0], {all.begin(), all.end()});
    const Place body = open(all);
    const Place passed = lay(body, operation->blocks[1], invariant);
    call(passed, operation, {test, joined(operation->blocks[1].outputs, invariant)});
    const Terms remaining = joined(variables, later);
    Place after = open(remaining);
    branch(tested, operation, operation->blocks[0].outputs[0], {body, all}, {after, remaining});
    return after;
  }

  // From what is needed after the block to what is needed before it. `atControl` gets what is needed after each
  // operation that ends a subgraph, its own outputs aside, from the last to the first.
  void addNeeds(const Block& block, TermSet& needed, std::vector<TermSet>* atControl = nullptr) const {
    addVariables(block.outputs, needed);
    for (Call* operation : block.calls)
      if (measuresData(operation)) needed.insert(operation->outputs[0]);
    for (size_t index = block.calls.size(); index-- > 0;) {
      for (Term* output : block.calls[index]->outputs) needed.erase(output);
      if (atControl && endsSubgraph(block, index)) atControl->push_back(needed);
      addNeeds(block.calls[index], needed);
    }
  }

  void addNeeds(Call* operation, TermSet& needed) const {
    for (const Block& block : operation->blocks) addNeeds(block, needed);
    for (Term* output : operation->outputs) needed.erase(output);
    addVariables(operation->inputs, needed);
  }

  // Constants need no passing.
  void addVariables(const Terms& tensors, TermSet& needed) const {
    for (Term* tensor : tensors)
      if (!tensor->constant()) needed.insert(tensor);
  }

  Place open(const Terms& parameters) {
    Place place{program_.blocks.size()};
    Block& subgraph = program_.blocks.emplace_back();
    if (lacksPartialKernel(parameters)) subgraph.inputs.push_back(program_.addTerm(Type(DType::Float32, {})));
    for (Term* tensor : parameters) {
      Term* copy = subgraph.inputs.emplace_back(program_.addTerm(tensor->type));
      copy->value = tensor->value;
      place.copies[tensor] = copy;
    }
    return place;
  }

  void append(const Place& place, Call* operation) {
    operation->inputs = place.local(std::move(operation->inputs));
    program_.blocks[place.subgraph].calls.push_back(operation);
  }

  // Its result only stands for a closure or for a call that never returns.
  Term* control(const Place& place, const Call* cause, std::string_view op, const Terms& inputs,
                Attributes attributes = {}) {
    Call* added = program_.addCall(op, inputs, {Type::unranked(DType::Float32)}, std::move(attributes));
    added->node = cause->node;
    append(place, added);
    return &added->output();
  }

  struct Jump {
    const Place& destination;
    Terms arguments;
  };

  Term* closure(const Place& place, const Call* cause, const Jump& jump) {
    Terms arguments = jump.arguments;
    if (lacksPartialKernel(arguments)) {
      Term* zero = program_.addConstant(Tensor::zeros(DType::Float32, {}));
      arguments.insert(arguments.begin(), control(place, cause, "Neg", {zero}));
    }
    return control(place, cause, "PartialFusion", arguments, {{"subgraph", jump.destination.subgraph}});
  }

  void finish(const Place& place, const Call* cause, Term* closure) {
    program_.blocks[place.subgraph].outputs = {control(place, cause, "Call", {closure})};
  }

  void call(const Place& place, const Call* cause, const Jump& jump) {
    finish(place, cause, closure(place, cause, jump));
  }

  void branch(const Place& place, const Call* cause, Term* condition, const Jump& yes, const Jump& no) {
    const Terms inputs{condition, closure(place, cause, yes), closure(place, cause, no)};
    finish(place, cause, control(place, cause, "Switch", inputs));
  }

  Program& program_;
  bool hasControlFlow_;
};

}  // namespace

void flatten(Program& program) {
  std::vector<bool> isUsed(program.termCount());
  for (const Call* call : program.calls())
    for (const Term* input : call->inputs) isUsed[input->id] = true;
  Block main = std::move(program.blocks[0]);
  for (const Term* output : main.outputs) isUsed[output->id] = true;
  const bool hasControlFlow = std::ranges::any_of(main.calls, [](const Call* call) { return !call->blocks.empty(); });
  // Without subgraphs to enter, a call with a result that nothing reads would keep its first shapes for good.
  for (size_t i = 0, count = hasControlFlow ? 0 : main.calls.size(); i < count; ++i)
    for (Term* output : main.calls[i]->outputs)
      if (!isUsed[output->id] && !output->type.isStatic()) main.calls.push_back(idleReaderOf(program, output));
  // A graph that reads none of its inputs never starts.
  if (std::ranges::none_of(main.inputs, [&](const Term* input) { return isUsed[input->id]; }))
    main.calls.push_back(idleReaderOf(program, main.inputs[0]));

  program.blocks = {{main.inputs}};
  const Place end = Flattener(program, hasControlFlow).lay({}, main, {});
  program.blocks[end.subgraph].outputs = end.local(main.outputs);
  // The last subgraph's copies are the model's outputs.
  for (Term* output : main.outputs) {
    Term* copy = end.local({output})[0];
    std::swap(copy->name, output->name);
    std::swap(copy->isEnd, output->isEnd);
  }
}

}  // namespace ferry::mindspore
