// The runtime has no If or While, only tail calls. Whatever follows a branch or a loop becomes a subgraph of its own,
// and every tensor that is still needed travels along as an argument:
//
//   main: ... Call(Switch(c, Partial(yes), Partial(no)))     yes, no: ... Call(Partial(after))
//   main: ... Call(Partial(test))     test: ... Call(Switch(c, Partial(body), Partial(after)))
//                                     body: ... Call(Partial(test))
//
// In such a model, shapes are inferred again only on entering a subgraph with arguments of new shapes. So a subgraph
// also ends after operations that measure data, and their results are passed on to the end of their block.
#include <algorithm>
#include <map>
#include <set>

#include "formats/mindspore/write/program.h"

namespace ferry::mindspore {
namespace {

using TensorSet = std::set<TensorIndex>;

Operation idleReaderOf(Program& program, TensorIndex tensor) {
  const bool isBool = program.tensors[tensor].type.dtype() == DType::Bool;  // whose Shape crashes
  const TensorIndex ignored = program.add({"unused", Type::unranked(isBool ? DType::Bool : DType::Int32)});
  return {isBool ? fb::Kind::LogicalNot : fb::Kind::Shape, {tensor}, {ignored}, "unused"};
}

// Computing sizes leaves operations behind that nothing reads.
void dropUnused(Block& block, TensorSet& used) {
  used.insert(block.results.begin(), block.results.end());
  std::vector<Operation> kept;
  for (auto operation = block.operations.rbegin(); operation != block.operations.rend(); ++operation) {
    if (std::ranges::none_of(operation->outputs, [&](TensorIndex output) { return used.contains(output); })) continue;

    used.insert(operation->inputs.begin(), operation->inputs.end());
    for (Block& nested : operation->blocks) dropUnused(nested, used);
    kept.push_back(std::move(*operation));
  }
  std::ranges::reverse(kept);
  block.operations = std::move(kept);
}

// A subgraph that is being filled, and its own copies of the tensors that were passed to it.
struct Place {
  size_t subgraph = 0;
  std::map<TensorIndex, TensorIndex> copies;

  TensorIndices local(TensorIndices tensors) const {
    for (TensorIndex& tensor : tensors)
      if (const auto copy = copies.find(tensor); copy != copies.end()) tensor = copy->second;
    return tensors;
  }
};

class Flattener {
 public:
  Flattener(Program& program, bool hasControlFlow) : program_(program), hasControlFlow_(hasControlFlow) {}

  // Gives the place where the block ends. The tensors in `kept` are still at hand there.
  Place lay(Place place, const Block& block, const TensorSet& kept) {
    std::vector<TensorSet> neededLater;
    TensorSet needed = kept;
    addNeeds(block, needed, &neededLater);
    for (const Operation& operation : block.operations) {
      if (operation.blocks.empty()) append(place, operation);
      if (!endsSubgraph(block, operation)) continue;
      const TensorSet& later = neededLater.back();
      if (operation.blocks.empty())
        place = layJump(place, operation, later);
      else
        place = operation.primitive.kind == fb::Kind::Call ? layLoop(place, operation, later)
                                                           : layBranches(place, operation, later);
      neededLater.pop_back();
    }
    return place;
  }

 private:
  bool endsSubgraph(const Block& block, const Operation& operation) const {
    const bool nextMeasures = &operation != &block.operations.back() && measuresData(*(&operation + 1));
    return !operation.blocks.empty() || (hasControlFlow_ && measuresData(operation) && !nextMeasures);
  }

  Place layJump(const Place& place, const Operation& operation, const TensorSet& later) {
    const TensorIndices arguments = joined(operation.outputs, later);
    Place after = open(arguments);
    call(place, operation, {after, arguments});
    return after;
  }

  Place layBranches(const Place& place, const Operation& operation, const TensorSet& later) {
    TensorSet needed = later;
    addNeeds(operation, needed);
    const TensorIndices arguments = joined(TensorIndices(), needed);
    const std::vector<Place> branches{open(arguments), open(arguments)};
    branch(place, operation, operation.inputs[0], {branches[0], arguments}, {branches[1], arguments});
    const std::vector<Place> ends{lay(branches[0], operation.blocks[0], later),
                                  lay(branches[1], operation.blocks[1], later)};
    Place after = open(joined(operation.outputs, later));
    for (size_t i = 0; i < ends.size(); ++i)
      call(ends[i], operation, {after, joined(operation.blocks[i].results, later)});
    return after;
  }

  Place layLoop(const Place& place, const Operation& operation, const TensorSet& later) {
    const TensorIndices& variables = operation.outputs;
    TensorSet invariant = later;
    for (const Block& block : operation.blocks) addNeeds(block, invariant);
    for (const TensorIndex variable : variables) invariant.erase(variable);
    const TensorIndices all = joined(variables, invariant);

    const Place test = open(all);
    call(place, operation, {test, joined(operation.inputs, invariant)});
    const Place tested = lay(test, operation.blocks[0], {all.begin(), all.end()});
    const Place body = open(all);
    const Place passed = lay(body, operation.blocks[1], invariant);
    call(passed, operation, {test, joined(operation.blocks[1].results, invariant)});
    const TensorIndices remaining = joined(variables, later);
    Place after = open(remaining);
    branch(tested, operation, operation.blocks[0].results[0], {body, all}, {after, remaining});
    return after;
  }

  // From what is needed after the block to what is needed before it. `atControl` gets what is needed after each
  // operation that ends a subgraph, its own outputs aside, from the last to the first.
  void addNeeds(const Block& block, TensorSet& needed, std::vector<TensorSet>* atControl = nullptr) const {
    addVariables(block.results, needed);
    for (const Operation& operation : block.operations)
      if (measuresData(operation)) needed.insert(operation.outputs[0]);
    for (auto operation = block.operations.rbegin(); operation != block.operations.rend(); ++operation) {
      for (const TensorIndex output : operation->outputs) needed.erase(output);
      if (atControl && endsSubgraph(block, *operation)) atControl->push_back(needed);
      addNeeds(*operation, needed);
    }
  }

  void addNeeds(const Operation& operation, TensorSet& needed) const {
    for (const Block& block : operation.blocks) addNeeds(block, needed);
    for (const TensorIndex output : operation.outputs) needed.erase(output);
    addVariables(operation.inputs, needed);
  }

  // Constants need no passing.
  void addVariables(const TensorIndices& tensors, TensorSet& needed) const {
    for (const TensorIndex tensor : tensors)
      if (!program_.tensors[tensor].constant) needed.insert(tensor);
  }

  Place open(const TensorIndices& parameters) {
    Place place{program_.subgraphs.size()};
    Subgraph& subgraph = program_.subgraphs.emplace_back();
    for (const TensorIndex tensor : parameters)
      subgraph.inputs.push_back(place.copies[tensor] = program_.add(program_.tensors[tensor]));
    return place;
  }

  void append(const Place& place, Operation operation) {
    operation.inputs = place.local(std::move(operation.inputs));
    program_.subgraphs[place.subgraph].operations.push_back(std::move(operation));
  }

  // Its result only stands for a closure or for a call that never returns.
  TensorIndex control(const Place& place, const Operation& cause, Primitive primitive, const TensorIndices& inputs) {
    const TensorIndex result = program_.add({cause.name, Type::unranked(DType::Float32)});
    append(place, {primitive, inputs, {result}, cause.name, cause.origin});
    return result;
  }

  struct Jump {
    const Place& target;
    TensorIndices arguments;
  };

  TensorIndex closure(const Place& place, const Operation& cause, const Jump& jump) {
    const auto target = fb::CreatePartial(program_.builder, static_cast<int64_t>(jump.target.subgraph));
    return control(place, cause, {fb::Kind::PartialFusion, target}, jump.arguments);
  }

  void finish(const Place& place, const Operation& cause, TensorIndex closure) {
    program_.subgraphs[place.subgraph].outputs = {control(place, cause, fb::Kind::Call, {closure})};
  }

  void call(const Place& place, const Operation& cause, const Jump& jump) {
    finish(place, cause, closure(place, cause, jump));
  }

  void branch(const Place& place, const Operation& cause, TensorIndex condition, const Jump& yes, const Jump& no) {
    const TensorIndices inputs{condition, closure(place, cause, yes), closure(place, cause, no)};
    finish(place, cause, control(place, cause, fb::Kind::Switch, inputs));
  }

  Program& program_;
  bool hasControlFlow_;
};

}  // namespace

void flatten(Program& program, const TensorIndices& inputs, Block main) {
  TensorSet used;
  dropUnused(main, used);
  const bool hasControlFlow =
      std::ranges::any_of(main.operations, [](const Operation& each) { return !each.blocks.empty(); });
  // Without subgraphs to enter, an operation with a result that nothing reads would keep its first shapes for good.
  for (size_t i = 0, count = hasControlFlow ? 0 : main.operations.size(); i < count; ++i)
    for (const TensorIndex output : TensorIndices(main.operations[i].outputs))
      if (!used.contains(output) && !program.tensors[output].type.isStatic())
        main.operations.push_back(idleReaderOf(program, output));
  // A graph that reads none of its inputs never starts.
  if (std::ranges::none_of(inputs, [&](TensorIndex input) { return used.contains(input); }))
    main.operations.push_back(idleReaderOf(program, inputs[0]));
  program.subgraphs = {{inputs}};

  const Place end = Flattener(program, hasControlFlow).lay({}, main, {});
  program.outputs = program.subgraphs[end.subgraph].outputs = end.local(main.results);
}

}  // namespace ferry::mindspore
