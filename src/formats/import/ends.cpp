#include "formats/import/ends.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/import/schedule.h"

namespace ferry {
namespace {

std::vector<std::string> namesOf(const std::vector<ListedEnd>& ends) {
  std::vector<std::string> names;
  for (const ListedEnd& end : ends) names.push_back(end.name);
  return names;
}

bool isCalled(const ListedTensor& tensor, const std::string& name) {
  return !name.empty() && (tensor.name == name || tensor.alias == name);
}

TensorId tensorNamed(const Listing& listing, const std::string& name) {
  for (const auto* ends : {&listing.inputs, &listing.outputs})
    if (const auto end = std::ranges::find(*ends, name, &ListedEnd::name); end != ends->end()) return end->tensor;
  for (TensorId id = 0; id < std::ssize(listing.tensors); ++id)
    if (isCalled(listing.tensors[id], name)) return id;
  for (const ListedNode& node : listing.nodes)
    if (node.name == name && node.outputs.size() == 1 && node.outputs[0] != absent) return node.outputs[0];
  badUsage("the model has no tensor named ", name, "; its full inspection lists them");
}

std::vector<ListedEnd> endsNamed(const Listing& listing, const std::vector<std::string>& names) {
  std::vector<ListedEnd> ends;
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) badUsage("the tensor ", name, " is named twice");
    ends.push_back({name, tensorNamed(listing, name)});
  }
  return ends;
}

void bypass(Listing& listing, const std::string& name) {
  const auto node =
      std::ranges::find_if(listing.nodes, [&](const ListedNode& each) { return nameOf(listing, each) == name; });
  if (node == listing.nodes.end()) badUsage(option("bypass"), ": the model has no node named ", name);
  if (node->inputs.empty() || node->inputs[0] == absent)
    badUsage(option("bypass"), ": the node ", name, " has no input");
  node->inputs.resize(1);
  node->attributes = nullptr;
  node->translate = [](const Translation& translation) { return translation.inputs; };
}

// Marks what the outputs depend on, and with it the next value of each state that they read.
std::vector<bool> tensorsInUse(const Listing& listing) {
  std::vector<TensorId> given = tensorsOf(listing.inputs);
  for (const ListedState& state : listing.states) given.push_back(state.before);
  std::vector<TensorId> wanted = tensorsOf(listing.outputs);
  std::vector<bool> isUsed(listing.tensors.size());
  for (size_t known = 0; known < wanted.size();) {
    known = wanted.size();
    for (const TensorId id : wanted) isUsed[id] = true;
    for (const size_t index : schedule(listing, given, wanted))
      for (const TensorId id : listing.nodes[index].inputs)
        if (id != absent) isUsed[id] = true;
    for (const ListedState& state : listing.states)
      if (isUsed[state.before] && !isUsed[state.after]) wanted.push_back(state.after);
  }
  return isUsed;
}

// Sizes that were formulas in the old inputs become axes of their own.
Type asInputType(const ListedTensor& tensor) {
  const std::optional<Type>& known = tensor.inferred ? tensor.inferred : tensor.declared;
  if (!known || !known->isRanked()) return Type::unranked(known ? known->element : DType::Float32);
  Shape shape = known->shape();
  for (Dim& dim : shape)
    if (!dim.isStatic() && (!dim.isSymbol() || dim.lowerBound() < 0)) dim = Dim::symbol();
  return known->withShape(std::move(shape));
}

const Ints* shapeGivenFor(const Listing& listing, const ListedEnd& input, const ImportOptions& options) {
  for (const auto& [name, shape] : options.inputShapes)
    if (name.empty() ? listing.inputs.size() == 1 : name == input.name || isCalled(listing.tensors[input.tensor], name))
      return &shape;
  return nullptr;
}

// The declared type, with the sizes given for it. What they say of named axes goes into `fixed`.
Type withGivenShape(const std::string& name, const Type& declared, const Ints& given,
                    std::map<Dim, Dim, Dim::Before>& fixed) {
  if (declared.isRanked() && declared.rank() != std::ssize(given))
    badUsage(option("inputShapes"), " gives ", given.size(), " sizes for ", name, ", which has the shape ",
             declared.shape());
  Shape shape;
  for (const int64_t size : given) {
    const Dim old = declared.isRanked() ? declared.shape()[shape.size()] : 0;
    if (size >= 0 && old.isSymbol()) fixed.emplace(old, size);
    if (size >= 0)
      shape.emplace_back(size);
    else
      shape.push_back(old.isStatic() ? Dim::symbol() : old);
  }
  return declared.withShape(std::move(shape));
}

std::string axisName(const std::string& input, size_t axis, const Dim& dim) {
  return dim.name().empty() ? text(input, "_dim", axis) : dim.name();
}

}  // namespace

void cut(Listing& listing, const ImportOptions& options, const std::function<void()>& inferTypes) {
  checkIndices(listing);
  for (const std::string& name : options.bypass) bypass(listing, name);
  if (options.inputs.empty() && options.outputs.empty()) return;

  std::vector<ListedEnd> inputs = endsNamed(listing, options.inputs);
  if (!options.outputs.empty()) listing.outputs = endsNamed(listing, options.outputs);
  const std::vector<TensorId> original = tensorsOf(listing.inputs);
  const std::vector<TensorId> chosen = tensorsOf(inputs);
  const auto isInner = [&](TensorId id) { return std::ranges::count(original, id) == 0; };
  if (std::ranges::any_of(chosen, isInner)) inferTypes();
  for (const TensorId id : chosen)
    if (isInner(id)) listing.tensors[id].declared = asInputType(listing.tensors[id]);

  for (const ListedEnd& input : listing.inputs)
    if (std::ranges::count(chosen, input.tensor) == 0) inputs.push_back(input);
  listing.inputs = std::move(inputs);
  const std::vector<bool> isUsed = tensorsInUse(listing);
  std::erase_if(listing.inputs, [&](const ListedEnd& end) {
    return !isUsed[end.tensor] && std::ranges::count(chosen, end.tensor) == 0;
  });
  std::erase_if(listing.states, [&](const ListedState& state) { return !isUsed[state.before]; });
}

Types inputTypes(const Listing& listing, const ImportOptions& options) {
  Types types;
  std::map<Dim, Dim, Dim::Before> fixed;
  for (const ListedEnd& input : listing.inputs) {
    const std::optional<Type>& declared = listing.tensors[input.tensor].declared;
    if (!declared) unsupported("the input ", input.name, " is not a tensor of a type that we know");
    const Ints* given = shapeGivenFor(listing, input, options);
    types.push_back(given ? withGivenShape(input.name, *declared, *given, fixed) : *declared);
  }
  for (size_t index = 0; index < types.size(); ++index) {
    if (!types[index].isRanked()) continue;
    Shape shape = types[index].shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& dim = shape[axis];
      if (dim.isStatic()) continue;
      const std::string name = axisName(listing.inputs[index].name, axis, dim);
      if (const auto size = options.dims.find(name); size != options.dims.end())
        fixed.emplace(dim, size->second);
      else if (dim.name().empty())
        fixed.emplace(dim, Dim::symbol(name));
      if (const auto found = fixed.find(dim); found != fixed.end()) dim = found->second;
    }
    types[index] = types[index].withShape(std::move(shape));
  }
  return types;
}

void checkShapeOptions(const Listing& listing, const ImportOptions& options) {
  for (const auto& [name, shape] : options.inputShapes) {
    const auto takesIt = [&](const ListedEnd& input) { return shapeGivenFor(listing, input, options) == &shape; };
    if (std::ranges::any_of(listing.inputs, takesIt)) continue;
    badUsage(option("inputShapes"), " ", name.empty() ? "needs the name of an input" : "names no input: ", name,
             "; the inputs are ", enumerate(namesOf(listing.inputs)));
  }
  std::set<std::string> axes;
  for (const ListedEnd& input : listing.inputs) {
    const std::optional<Type>& type = listing.tensors[input.tensor].declared;
    for (int64_t axis = 0; type && type->isRanked() && axis < type->rank(); ++axis)
      if (!type->dim(axis).isStatic()) axes.insert(axisName(input.name, axis, type->dim(axis)));
  }
  for (const auto& [name, size] : options.dims)
    if (!axes.contains(name))
      badUsage(option("dims"), " names no axis: ", name, "; the dynamic axes are ",
               axes.empty() ? "none" : enumerate({axes.begin(), axes.end()}));
}

void rename(Signature& signature, const std::map<std::string, std::string>& names) {
  std::vector<std::string> before = signature.inputNames;
  before.insert(before.end(), signature.outputNames.begin(), signature.outputNames.end());
  std::set<std::string> taken;
  for (const std::string& name : before)
    if (!names.contains(name)) taken.insert(name);
  for (const auto& [old, name] : names) {
    if (std::ranges::count(before, old) == 0) badUsage(option("rename"), ": ", old, " is none of ", enumerate(before));
    if (name.empty() || !taken.insert(name).second)
      badUsage(option("rename"), ": the name \"", name, "\" is empty or taken");
  }
  for (auto* ends : {&signature.inputNames, &signature.outputNames})
    for (std::string& name : *ends)
      if (const auto found = names.find(name); found != names.end()) name = found->second;
}

}  // namespace ferry
