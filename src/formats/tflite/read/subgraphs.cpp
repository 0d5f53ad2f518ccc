#include "formats/tflite/read/subgraphs.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/unique_names.h"
#include "formats/tflite/read/operators.h"
#include "ir/core_ops.h"

namespace ferry::tflite {
namespace {

using enum Code;

constexpr size_t mostNesting = 100;

Operator operatorOf(const std::shared_ptr<const LiteFile>& file, const schema::SubGraph* graph,
                    const schema::Operator* table) {
  return {file, graph, table, codeOf(file->entryOf(*table))};
}

std::string resourceNameOf(const Operator& handle) {
  const auto& options = handle.options<schema::VarHandleOptions>();
  const std::string container = stringOf(options.container());
  return (container.empty() ? "" : container + "/") + stringOf(options.shared_name());
}

Ints tensorsTouchedBy(const Operator& op) {
  Ints tensors = intsOf(op.table->inputs());
  for (const int32_t output : itemsOf(op.table->outputs())) tensors.push_back(output);
  std::erase(tensors, absent);
  return tensors;
}

// Empty for a type that the IR has.
std::string nameOfOtherType(TensorType type, const Dialect& dialect) {
  if (dtypeOf(type) != DType::Other) return "";
  std::string name = schema::EnumNameTensorType(type == dialect.unsigned4 ? TensorType::UINT4 : type);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

Wiring wiringOf(const Operator& op) {
  const auto& inputs = itemsOf(op.table->inputs());
  const auto& outputs = itemsOf(op.table->outputs());
  return {{inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}};
}

Constant zerosOf(const Type& type) {
  return Constant::splat(Tensor::ofReals(DType::Float64, {}, {0}).converted(type.element), fixedSizes(type.shape()));
}

}  // namespace

class SubgraphReader::Lister {
 public:
  Lister(SubgraphReader& reader, int64_t index, Role role)
      : reader_(reader),
        file_(*reader.file_),
        graph_(*itemAt(file_.root.subgraphs(), index, "subgraph")),
        index_(index),
        role_(role) {}

  Listing list() {
    for (const schema::Operator* table : itemsOf(graph_.operators()))
      operators_.push_back(operatorOf(reader_.file_, &graph_, table));
    listing_.name = stringOf(graph_.name());
    listTensors();
    pairsComplexNumbers_ = canPairComplexNumbers();
    for (const int32_t input : itemsOf(graph_.inputs())) listing_.inputs.push_back({tensorAt(input).name, input});
    for (size_t position = 0; position < operators_.size(); ++position) listOperator(operators_[position], position);
    for (const int32_t output : itemsOf(graph_.outputs())) listOutput(output);
    finishStates();
    return std::move(listing_);
  }

 private:
  const schema::Tensor& tableAt(int64_t index) const { return *itemAt(graph_.tensors(), index, "tensor"); }
  ListedTensor& tensorAt(int64_t index) {
    tableAt(index);
    return listing_.tensors[index];
  }
  bool isComplex(int64_t index) const { return tableAt(index).type() == TensorType::COMPLEX64; }

  // Whether complex numbers only go through FFTs, reshapes and Flex operators until they are made real again.
  bool canPairComplexNumbers() const {
    constexpr std::array known{RFFT2D, RESHAPE, SQUEEZE, EXPAND_DIMS, REAL, IMAG, COMPLEX_ABS};
    const auto hasComplex = [&](const Ints& tensors) {
      return std::ranges::any_of(tensors, [&](int64_t i) { return isComplex(i); });
    };
    const auto isComplexConstant = [&](int64_t i) { return isComplex(i) && !isComputed_[i]; };
    for (const Operator& op : operators_)
      if (std::ranges::any_of(tensorsTouchedBy(op), isComplexConstant)) return false;
    for (const Operator& op : operators_)
      if (!std::ranges::contains(known, op.code) && !reader_.flex_.isKnown(op) && hasComplex(tensorsTouchedBy(op)))
        return false;
    return !hasComplex(intsOf(graph_.inputs())) && !hasComplex(intsOf(graph_.outputs()));
  }

  void listTensors() {
    isComputed_.resize(itemsOf(graph_.tensors()).size());
    const auto markComputed = [&](const flatbuffers::Vector<int32_t>* tensors) {
      for (const int32_t index : itemsOf(tensors))
        if (index >= 0 && index < std::ssize(isComputed_)) isComputed_[index] = true;
    };
    markComputed(graph_.inputs());
    for (const Operator& op : operators_) markComputed(op.table->outputs());
    for (const schema::Tensor* table : itemsOf(graph_.tensors())) {
      const auto id = static_cast<TensorId>(listing_.tensors.size());
      ListedTensor& tensor = listing_.tensors.emplace_back(stringOf(table->name()));
      if (tensor.name.empty()) tensor.name = text("tensor_", id);
      tensor.storedType = nameOfOtherType(table->type(), file_.dialect);
      current_.push_back(id);
      try {
        tensor.declared = file_.typeOf(*table);
        if (!isComputed_[id]) tensor.constant = file_.constantOf(*table, graph_);
      } catch (const Error& error) {
        // It does no harm unless something that is converted uses it.
        if (!error.blamesModel()) throw;
        faults_.emplace(id, error);
      }
    }
  }

  TensorId addTensor(std::string name, const std::optional<Type>& declared) {
    listing_.tensors.push_back({.name = std::move(name), .declared = declared});
    return static_cast<TensorId>(listing_.tensors.size() - 1);
  }

  // Opens a state whose first value is `before`.
  void addState(const std::string& name, TensorId before, const Constant& initial) {
    if (role_ != Role::Entry) unsupported("the variable ", name, " is used inside a branch, a loop or an initialiser");
    listing_.states.push_back({name, before, before, initial});
  }

  bool hasOtherType(int64_t index) {
    const std::optional<Type>& type = tensorAt(index).declared;
    return type && type->dtype() == DType::Other;
  }

  // Whether only operators that pass through can use a tensor. Pairs and lists stand for types that the IR lacks.
  bool isForeign(int64_t index) {
    const bool isPair = pairsComplexNumbers_ && isComplex(index);
    const bool isList = reader_.flex_.followsLists() && tableAt(index).type() == TensorType::VARIANT;
    return hasOtherType(index) && !isPair && !isList;
  }

  ListedNode nodeFor(const Operator& op, const Ints& touched) {
    if (op.subgraphs.empty() && std::ranges::any_of(touched, [&](int64_t index) { return isForeign(index); }))
      return listedNodeOf(op, nullptr);
    if (!reader_.flex_.isKnown(op)) return listedNodeOf(op, readerFor(op, reader_.readers_));
    const bool mayPassThrough = std::ranges::none_of(touched, [&](int64_t index) { return hasOtherType(index); });
    return reader_.flex_.listedNodeOf(op, mayPassThrough);
  }

  // An operator that the listing's states have taken over. It has no results, so it is never translated.
  void listForShow(const Operator& op, const std::string& name) {
    ListedNode& node = listing_.nodes.emplace_back(listedNodeOf(op, nullptr));
    node.name = name;
    node.storedWiring = wiringOf(op);
  }

  void listOperator(Operator& op, size_t position) {
    if (op.code == CALL_ONCE) {
      op.subgraphs = {reader_.initialiseResources(op.options<schema::CallOnceOptions>().init_subgraph_index())};
      return listForShow(op, nameOf(op.code));
    }
    if (op.code == VAR_HANDLE) {
      const std::string name = resourceNames_[itemAt(op.table->outputs(), 0, "output")] = resourceNameOf(op);
      return listForShow(op, name);
    }
    if (op.code == READ_VARIABLE || op.code == ASSIGN_VARIABLE) return listResourceAccess(op);
    if (op.outputCount() == 0)
      unsupported("the model has a ", file_.opNameOf(*op.table), " op, whose side effects we cannot keep");

    for (const int64_t index : subgraphsOf(op)) op.subgraphs.push_back(reader_.listNested(index));
    const Ints touched = tensorsTouchedBy(op);
    for (const int64_t index : touched) tableAt(index);
    ListedNode node = nodeFor(op, touched);
    for (const int32_t input : itemsOf(op.table->inputs())) {
      const bool isUnlisted = input == absent ||
                              (!isComputed_[input] && (isForeign(input) || faults_.contains(input))) ||
                              resourceNames_.contains(input);
      node.inputs.push_back(isUnlisted ? absent
                                       : read(input, contains(stateInputsOf(op.code), std::ssize(node.inputs))));
    }
    for (const int32_t output : itemsOf(op.table->outputs()))
      node.outputs.push_back(output == absent ? absent : write(output));
    for (const int64_t slot : stateInputsOf(op.code)) {
      const bool isGiven = slot < std::ssize(node.inputs) && node.inputs[slot] != absent;
      const TensorId state = isGiven ? op.table->inputs()->Get(slot) : absent;
      node.outputs.push_back(isGiven && tableAt(state).is_variable() ? write(state) : absent);
    }
    for (const int64_t index : touched)
      if (const auto fault = faults_.find(index); fault != faults_.end())
        node.translate = [error = fault->second](const Translation&) -> Values { throw Error(error); };
    if (const auto found = reader_.origins.find(static_cast<int64_t>(position));
        index_ == 0 && found != reader_.origins.end())
      node.origins = found->second;
    node.storedWiring = wiringOf(op);
    listing_.nodes.push_back(std::move(node));
  }

  // A variable that nothing has written yet holds zeros. It is a state if this use updates it.
  TensorId read(TensorId index, bool updates) {
    ListedTensor& tensor = listing_.tensors[index];
    if (!tableAt(index).is_variable() || current_[index] != index || isComputed_[index]) return current_[index];
    if (!tensor.constant)
      tensor.constant = zerosOf(tensor.declared->withShape(shapeOf(intsOf(tableAt(index).shape()))));
    if (!updates) return index;
    addState(stateNames_.claim(tensor.name), index, *tensor.constant);
    variables_.emplace_back(listing_.states.size() - 1, index);
    tensor.constant.reset();
    return index;
  }

  TensorId write(TensorId index) {
    if (!tableAt(index).is_variable()) return index;
    return current_[index] = addTensor(listing_.tensors[index].name + "/next", listing_.tensors[index].declared);
  }

  // Both operators become copies: from the resource's latest tensor, or to a new one.
  void listResourceAccess(const Operator& op) {
    const auto handle = resourceNames_.find(itemAt(op.table->inputs(), 0, "input"));
    if (handle == resourceNames_.end()) unsupported("a variable is used inside a branch or a loop");
    const std::string& name = handle->second;
    const bool reads = op.code == READ_VARIABLE;
    const TensorId value = reads ? itemAt(op.table->outputs(), 0, "output") : itemAt(op.table->inputs(), 1, "input");
    if (!tensorAt(value).declared) throw Error(faults_.at(value));
    const Type type = *tensorAt(value).declared;
    if (!resources_.contains(name) && (reads || role_ != Role::Initialiser)) openResource(name, type);
    ListedNode node{
        .op = nameOf(op.code), .inputs = {reads ? resources_[name] : current_[value]}, .storedWiring = wiringOf(op)};
    if (!reads) resources_[name] = addTensor(name + "/next", type);
    node.outputs = {reads ? value : resources_[name]};
    node.translate = [type](const Translation& copy) {
      return Values{withDeclaredElement(copy.b, copy.inputs[0], type.element)};
    };
    listing_.nodes.push_back(std::move(node));
  }

  void openResource(const std::string& name, const Type& type) {
    const auto given = reader_.firstValues_.find(name);
    const Constant initial = given == reader_.firstValues_.end() ? zerosOf(type) : given->second;
    const TensorId before = resources_[name] = addTensor(name, initial.type());
    if (reader_.changing_.contains(name)) {
      stateNames_.reserve(name);
      addState(name, before, initial);
    } else {
      listing_.tensors[before].constant = initial;
    }
  }

  // A runtime leaves whatever its memory held in such an output.
  void listRefusalOf(TensorId output) {
    const auto refuse = [](const Translation&) -> Values {
      unsupported("nothing produces it; name the other outputs with ", option("outputs"));
    };
    listing_.nodes.push_back({.op = "Output", .outputs = {output}, .translate = refuse});
    isComputed_[output] = true;
  }

  void listOutput(TensorId index) {
    ListedTensor& tensor = tensorAt(index);
    if (!isComputed_[index] && !tensor.constant && current_[index] == index) {
      if (faults_.contains(index)) throw Error(faults_.at(index));
      if (tensor.declared->dtype() == DType::Other)
        unsupported("the output ", tensor.name, " is a constant of a type that we lack");
      if (tableAt(index).is_variable())
        read(index, /*updates=*/false);
      else
        listRefusalOf(index);
    }
    listing_.outputs.push_back({tensor.name, current_[index]});
  }

  void finishStates() {
    for (ListedState& state : listing_.states)
      if (resources_.contains(state.name)) state.after = resources_[state.name];
    for (const auto& [state, tensor] : variables_) listing_.states[state].after = current_[tensor];
    if (role_ != Role::Initialiser) return;
    listing_.outputs.clear();
    for (const auto& [name, tensor] : resources_) listing_.outputs.push_back({name, tensor});
  }

  SubgraphReader& reader_;
  const LiteFile& file_;
  const schema::SubGraph& graph_;
  int64_t index_;
  Role role_;
  std::vector<Operator> operators_;
  bool pairsComplexNumbers_ = false;
  Listing listing_;
  // By the file's index of a tensor:
  std::vector<bool> isComputed_;   // an input, or an operator's result
  std::vector<TensorId> current_;  // for a variable, its latest value
  std::map<int64_t, Error> faults_;
  std::map<int64_t, std::string> resourceNames_;  // of handles

  std::vector<std::pair<size_t, TensorId>> variables_;  // the states that are variable tensors
  std::map<std::string, TensorId> resources_;           // the latest value of each
  UniqueNames stateNames_;
};

SubgraphReader::SubgraphReader(std::shared_ptr<const LiteFile> file, const OperatorReaders& readers)
    : file_(std::move(file)), readers_(readers), flex_(*file_) {
  std::set<int64_t> initialisers;
  std::multimap<int64_t, std::string> assigned;
  int64_t index = 0;
  for (const schema::SubGraph* graph : itemsOf(file_->root.subgraphs())) {
    std::map<int64_t, std::string> names;
    for (const schema::Operator* table : itemsOf(graph->operators())) {
      const Operator op = operatorOf(file_, graph, table);
      if (op.code == CALL_ONCE) initialisers.insert(op.options<schema::CallOnceOptions>().init_subgraph_index());
      if (op.code == VAR_HANDLE) names[itemAt(table->outputs(), 0, "output")] = resourceNameOf(op);
      if (op.code == ASSIGN_VARIABLE) assigned.emplace(index, names[itemAt(table->inputs(), 0, "input")]);
    }
    ++index;
  }
  for (const auto& [subgraph, name] : assigned)
    if (!initialisers.contains(subgraph)) changing_.insert(name);
}

std::shared_ptr<Listing> SubgraphReader::list(int64_t index, Role role) {
  if (contains(open_, index)) invalid("subgraph ", index, " runs itself");
  if (open_.size() > mostNesting) fail(ErrorCode::TooLarge, "subgraphs nest more than ", mostNesting, " deep");
  open_.push_back(index);
  auto listing = std::make_shared<Listing>(Lister(*this, index, role).list());
  open_.pop_back();
  return listing;
}

std::shared_ptr<Listing> SubgraphReader::listEntry(int64_t index) { return list(index, Role::Entry); }

std::shared_ptr<Listing> SubgraphReader::listNested(int64_t index) {
  if (!nested_.contains(index)) nested_.emplace(index, list(index, Role::Nested));
  return nested_.at(index);
}

// The initialiser takes no inputs, so importing it folds it to constants.
std::shared_ptr<Listing> SubgraphReader::initialiseResources(int64_t index) {
  if (initialisers_.contains(index)) return initialisers_.at(index);
  std::shared_ptr<Listing> listing = initialisers_[index] = list(index, Role::Initialiser);
  if (listing->outputs.empty()) return listing;
  ListedModel listed{{listing}};
  const Model model = importModel(listed, {});
  if (!model.problems.empty()) unsupported("we cannot run what initialises the variables: ", model.problems[0].reason);
  const Signature& initialiser = model.signatures[0];
  for (size_t i = 0; i < initialiser.outputNames.size(); ++i) {
    const Value* value = initialiser.graph->outputs()[i];
    const Constant* weights = weightsOf(value);
    if (!weights) unsupported("the variable ", initialiser.outputNames[i], " does not start from a constant");
    firstValues_.insert_or_assign(initialiser.outputNames[i], weights->converted(value->element()));
  }
  listing->outputs.clear();  // the file's subgraph has none
  return listing;
}

}  // namespace ferry::tflite
