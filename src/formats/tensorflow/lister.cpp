#include "formats/tensorflow/lister.h"

#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/ops/control.h"
#include "formats/tensorflow/ops/table.h"
#include "formats/tensorflow/placeholders.h"

namespace ferry::tensorflow {
namespace {

// Why no output may depend on a step; empty if there is no such reason.
Message problemOf(const Step& step) {
  if (!step.problem.words.empty()) return step.problem;
  if (step.is("Variable VariableV2 VarHandleOp"))
    return "no file holds the value of this variable; freeze the graph, or export it as a SavedModel";
  if (step.is("Parameter Enter RefEnter Exit RefExit")) return "it lies in a loop that does not end before the outputs";
  return {};
}

std::string storedTypeOf(Port port) {
  const Step& step = *port.step;
  if (!step.storedType.empty()) return step.storedType;
  if (step.is("Placeholder PlaceholderV2 Const") && step.attributes["dtype"].type() == tf::DT_STRING) return "string";
  return complexTypeOf(port);
}

}  // namespace

std::string complexTypeOf(Port port) {
  const Step& step = *port.step;
  const auto named = [&](const char* type) {
    const tf::AttrValue& value = step.attributes[type];
    const bool isListed = port.index < value.list().type_size();
    return (isListed ? value.list().type(port.index) : value.type()) == tf::DT_COMPLEX128 ? "complex128" : "complex64";
  };
  if (step.op.starts_with("IRFFT") || step.is("Real Imag ComplexAbs Angle Shape ShapeN Size Rank Equal NotEqual"))
    return "";
  if (step.op.contains("FFT")) return named("Tcomplex");
  if (step.op == "Complex") return named("Tout");
  for (const char* type : {"Tout", "DstT", "dtype", "Tparams", "T"})
    if (step.attributes.has(type)) return step.attributes.isComplex(type, port.index) ? named(type) : "";
  return "";
}

TensorId Lister::idOf(Port port) {
  const auto [entry, isNew] = ids_.emplace(port, static_cast<TensorId>(listing_->tensors.size()));
  if (!isNew) return entry->second;
  const Step& step = *port.step;
  const std::string numbered = text(step.name, ":", port.index);
  ListedTensor& tensor = listing_->tensors.emplace_back(port.index == 0 ? step.name : numbered, numbered);
  tensor.storedType = storedTypeOf(port);
  if (isPlaceholder(step))
    tensor.declared = declaredType(step);
  else if (!findOp(step.op) && step.regions.empty())
    tensor.declared = step.attributes.declaredResult(port.index);
  return entry->second;
}

TensorId Lister::given(Port port) {
  given_.insert(port);
  return idOf(port);
}

void Lister::add(std::vector<Step*> steps) {
  std::ranges::sort(steps, {}, &Step::id);
  for (const Step* step : steps)
    for (const Port input : step->inputs) idOf(input);
  for (Step* step : steps) {
    if (step->weights && step->is("Variable VariableV2 VarHandleOp")) addVariable(*step);
    if (!given_.contains({step}) || !step->inputs.empty()) addStep(*step);
  }
}

// Its tensor is a constant or a state, so the node is only there to be shown.
void Lister::addVariable(Step& step) {
  listing_->nodes.push_back({.name = step.name,
                             .op = step.op,
                             .attributes = [program = program_, &step] { return step.attributes.listed(); },
                             .storedWiring = Wiring{{}, {idOf({&step})}}});
}

bool Lister::addConstant(Step& step) {
  const TensorId id = idOf({&step});
  try {
    listing_->tensors[id].constant = program_->constantOf(step);
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    step.problem = error.message;
  }
  return step.problem.words.empty();
}

// Up to the last that is used.
std::vector<TensorId> Lister::resultsOf(Step& step) {
  std::vector<TensorId> results;
  for (auto entry = ids_.lower_bound({&step}); entry != ids_.end() && entry->first.step == &step; ++entry) {
    results.resize(static_cast<size_t>(entry->first.index), absent);
    results.push_back(given_.contains(entry->first) ? absent : entry->second);
  }
  if (results.empty() && step.op != "NoOp") results.push_back(idOf({&step}));
  return results;
}

void Lister::addStep(Step& step) {
  if (step.problem.words.empty() && (step.weights || step.is("Const HostConst")) && addConstant(step)) return;
  ListedNode node{.name = step.name, .op = step.op, .outputs = resultsOf(step)};
  for (const Port input : step.inputs) node.inputs.push_back(idOf(input));
  node.attributes = [program = program_, &step] { return step.attributes.listed(); };
  for (const Region& region : step.regions) node.subgraphs.push_back(listRegion(region, regionName(step, region)));

  if (const Message problem = problemOf(step); !problem.words.empty())
    node.translate = [problem](const Translation&) -> Values { unsupported(problem); };
  else if (!step.regions.empty())
    node.translate = [program = program_, &step, listings = node.subgraphs](const Translation& translation) {
      return translateControl(step, listings, translation);
    };
  else if (const OpRow* row = findOp(step.op))
    node.translate = [program = program_, &step, row](const Translation& translation) {
      if (step.isInlined) translation.attributes.excuseAll();  // they belonged to the call
      return translateStep(step, *row, translation);
    };
  listing_->nodes.push_back(std::move(node));
}

std::shared_ptr<Listing> Lister::listRegion(const Region& region, std::string name) const {
  Lister inner(program_);
  Listing& listing = *inner.listing_;
  listing.name = std::move(name);
  for (const Port parameter : region.parameters)
    listing.inputs.push_back({parameter.step->name, inner.given(parameter)});
  for (const Port result : region.results) listing.outputs.push_back({result.step->name, inner.idOf(result)});
  inner.add(stepsOf(region, Edges::Data));
  return inner.listing_;
}

}  // namespace ferry::tensorflow
