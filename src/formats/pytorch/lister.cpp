#include "formats/pytorch/lister.h"

#include <algorithm>

#include "base/error.h"
#include "base/unique_names.h"
#include "base/words.h"
#include "formats/pytorch/graph_lister.h"
#include "formats/pytorch/output_names.h"
#include "ops/formulas/expr.h"

namespace ferry::pytorch {
namespace {

// An input of the graph, which the program may write to.
struct Placeholder {
  const Json* storedAs;  // the dotted name of a parameter, buffer or constant; null for an input of the user's
  Variable* variable;
  TensorId initial;
};

class ProgramLister {
 public:
  ProgramLister(const ModelFile& folder, const std::string& name, const ImportOptions& options,
                Annotations& annotations)
      : folder_(folder),
        options_(options),
        annotations_(annotations),
        program_(std::make_shared<Program>(folder, name)),
        module_(program_->json()["graph_module"]),
        listing_(std::make_shared<Listing>(name)),
        variables_(*listing_),
        graph_(program_, module_["graph"], *listing_, variables_) {}

  std::shared_ptr<Listing> list() {
    for (const Json& spec : module_["signature"]["input_specs"].items) addPlaceholder(spec.chosen());
    graph_.addNodes();
    addOutputs();
    for (const Placeholder& placeholder : placeholders_)
      if (placeholder.variable->tensor != placeholder.initial) addWritten(placeholder);
    return listing_;
  }

 private:
  void addPlaceholder(const Json& spec) {
    if (spec.key == "constant_input") return;
    if (spec.key == "custom_obj" || spec.key == "token")
      unsupported("it takes ", spec["arg"]["name"].raw, ", which is a script object or orders side effects");
    const bool isGiven = spec.key == "user_input";
    for (const Item& item : graph_.itemsIn(spec["arg"], isGiven ? "" : "as_tensor")) {
      if (!item.isComputed()) continue;
      Variable& variable = graph_.define(item);
      const Json* storedAs = isGiven ? nullptr : &spec[text(spec.key, "_name")];
      placeholders_.push_back({storedAs, &variable, variable.tensor});
      program_->isInHalves |= isHalf(item.dtype);
      if (isGiven)
        addInput(item, variable.tensor);
      else
        addWeights(*storedAs, variable.tensor);
    }
  }

  // PyTorch's own names for dynamic sizes are arbitrary, so each is named after the first axis that has it.
  void addInput(const Item& item, TensorId id) {
    ListedTensor& tensor = listing_->tensors[id];
    Shape shape = tensor.declared->shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Json* dynamic = metaOf(item)["sizes"].at(axis).find("as_expr");
      if (!dynamic) continue;
      const std::string_view formula = (*dynamic)["expr_str"].raw;
      shape[axis] = axes_.try_emplace(formula, Dim::symbol(text(tensor.name, "_dim", axis))).first->second;
      checkRange(formula, shape[axis].name(), sizeGivenFor(tensor.name, axis, shape[axis].name()));
    }
    tensor.declared = tensor.declared->withShape(std::move(shape));
    listing_->inputs.push_back({endNames_.claim(tensor.name), id});
  }

  // -1 if the options leave the axis dynamic.
  int64_t sizeGivenFor(const std::string& input, size_t axis, const std::string& axisName) const {
    for (const auto& [name, shape] : options_.inputShapes)
      if ((name.empty() || name == input) && axis < shape.size() && shape[axis] >= 0) return shape[axis];
    const auto given = options_.dims.find(axisName);
    return given == options_.dims.end() ? -1 : given->second;
  }

  // Outside its range the module's Python may take another path than the one that was traced. A lower end of 2 is
  // only PyTorch's default, which it does not enforce.
  void checkRange(std::string_view formula, const std::string& axisName, int64_t size) const {
    const std::vector<std::string> quoted = splitAt('\'', formula);
    if (size < 0 || quoted.size() < 2 || quoted[0] != "Symbol(") return;
    const Json* range = program_->json()["range_constraints"].find(quoted[1]);
    const Json* lowest = range ? range->find("min_val") : nullptr;
    const Json* highest = range ? range->find("max_val") : nullptr;
    if (lowest && lowest->integer() > std::max<int64_t>(size, 2))
      unsupported("it was exported for ", axisName, " of at least ", lowest->raw, ", not ", size);
    if (highest && highest->integer() < size)
      unsupported("it was exported for ", axisName, " of at most ", highest->raw, ", not ", size);
  }

  // Weights that we cannot read matter only if an output needs them.
  void addWeights(const Json& name, TensorId id) {
    listing_->tensors[id].alias = name.string();
    try {
      listing_->tensors[id].constant = program_->weights(folder_, name);
    } catch (const Error& error) {
      if (error.code != ErrorCode::Unsupported) throw;
      const auto refuse = [error](const Translation&) -> Values { throw error; };
      listing_->nodes.push_back({.op = "weights", .outputs = {id}, .translate = refuse});
    }
  }

  void addOutputs() {
    const std::vector<std::string> names = outputNames(module_);
    size_t position = 0;
    for (const Json& each : module_["signature"]["output_specs"].items) {
      const Json& spec = each.chosen();
      if (spec.key.ends_with("_mutation")) {
        addMutation(spec);
      } else if (spec.key == "user_output") {
        if (position == names.size()) invalid("it has more outputs than its module returns");
        addOutput(names[position++], spec["arg"]);
      } else {
        unsupported("it holds a training graph, and we convert only for inference");
      }
    }
  }

  void addOutput(const std::string& name, const Json& argument) {
    for (const Item& item : graph_.itemsIn(argument)) {
      if (item.kind == Item::Symbol)
        annotations_.warnings.emplace_back(text(name, " is a Python number and no tensor, so it is left out"));
      if (item.kind != Item::Tensor) continue;
      const TensorId id = variables_.read(graph_.variableOf(item));
      listing_->outputs.push_back({endNames_.claim(name), isHalf(item.dtype) ? addCast(id, item.dtype) : id});
    }
  }

  TensorId addCast(TensorId from, DType to) {
    const auto id = static_cast<TensorId>(listing_->tensors.size());
    listing_->tensors.push_back({.name = text(listing_->tensors[from].name, "/", to)});
    const auto cast = [to](const Translation& t) { return Values{Expr(t.b, t.inputs[0]).cast(to)}; };
    listing_->nodes.push_back({.op = "to", .inputs = {from}, .outputs = {id}, .translate = cast});
    return id;
  }

  // After run_decompositions, what was written in place is an output.
  void addMutation(const Json& spec) {
    const std::string_view kind = spec.key.substr(0, spec.key.rfind('_'));
    const std::string_view name = spec[text(kind, "_name")].raw;
    const std::vector<Item> items = graph_.itemsIn(spec["arg"], "as_tensor");
    for (const Placeholder& placeholder : placeholders_) {
      const bool isNamed = placeholder.storedAs
                               ? kind != "user_input" && placeholder.storedAs->raw == name
                               : kind == "user_input" && listing_->tensors[placeholder.initial].name == name;
      if (!isNamed || items.empty()) continue;
      // The variable itself stays as it is: other outputs may still be views of its old value.
      return addWritten(
          {placeholder.storedAs, variables_.add(graph_.variableOf(items[0]).tensor), placeholder.initial});
    }
    invalid("it writes to ", name, ", which it lacks");
  }

  void addWritten(const Placeholder& placeholder) {
    ListedTensor& tensor = listing_->tensors[placeholder.initial];
    if (!placeholder.storedAs) {
      annotations_.warnings.emplace_back(
          text("the program changes its input ", tensor.name, " in place, and the converted model does not"));
      return;
    }
    if (!tensor.constant) return;  // it is refused where it is used
    if (program_->isTied(*placeholder.storedAs))
      unsupported("it writes to ", tensor.alias, ", which shares its storage with another tensor");
    const Constant initial = tensor.constant->converted(widened(tensor.constant->dtype()));
    tensor.constant.reset();
    listing_->states.push_back({tensor.alias, placeholder.initial, placeholder.variable->tensor, initial});
  }

  const ModelFile& folder_;
  const ImportOptions& options_;
  Annotations& annotations_;
  std::shared_ptr<Program> program_;
  const Json& module_;
  std::shared_ptr<Listing> listing_;
  Variables variables_;
  GraphLister graph_;
  std::vector<Placeholder> placeholders_;
  std::map<std::string_view, Dim> axes_;  // by their formulas
  UniqueNames endNames_;
};

}  // namespace

std::shared_ptr<Listing> listProgram(const ModelFile& folder, const std::string& name, const ImportOptions& options,
                                     Annotations& annotations) {
  return ProgramLister(folder, name, options, annotations).list();
}

}  // namespace ferry::pytorch
