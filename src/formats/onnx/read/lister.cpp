#include "formats/onnx/read/lister.h"

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "base/error.h"
#include "formats/onnx/file.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/read/attributes.h"
#include "formats/onnx/read/translation.h"
#include "formats/onnx/tensors.h"

namespace ferry::onnx {
namespace {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

constexpr int mostNesting = 64;
constexpr int64_t mostCalledNodes = 1'000'000;  // functions that each call the next one twice multiply

bool isIdentifier(const std::string& name) {
  return !name.empty() && (std::isalpha(static_cast<unsigned char>(name[0])) != 0 || name[0] == '_') && name != "None";
}

// Axes of different tensors that share a name share a size. Exporters also use one name for "any size", so a name
// that repeats within a tensor promises nothing.
Type typeOf(const TypeProto& proto, std::map<std::string, Dim>& symbols) {
  const DType dtype = dtypeOf(proto.tensor_type().elem_type());
  if (!proto.tensor_type().has_shape()) return Type::unranked(dtype);
  const auto& dims = proto.tensor_type().shape().dim();
  Shape shape;
  for (const auto& dim : dims) {
    const std::string& name = dim.dim_param();
    const auto hasName = [&](const auto& other) { return other.dim_param() == name; };
    if (dim.has_dim_value() && dim.dim_value() >= 0)
      shape.emplace_back(dim.dim_value());
    else if (isIdentifier(name) && std::ranges::count_if(dims, hasName) == 1)
      shape.push_back(symbols.try_emplace(name, Dim::symbol(name)).first->second);
    else
      shape.push_back(Dim::symbol(name));
  }
  return {dtype, std::move(shape)};
}

bool hasStringLabels(const SourceOp& source) {
  const auto labels = source.attributes.find("classlabels_strings");
  return source.op.ends_with("Classifier") && source.hasOutput == std::vector{true, true} &&
         labels != source.attributes.end() && !labels->second->strings().empty();
}

// What all listings of one file share.
struct Context {
  std::shared_ptr<const File> file;
  bool mayKeep;
  bool changesShapes;  // which makes the declared sizes of results stale
  std::map<std::string, const FunctionProto*> functions;
  int64_t calledNodes = 0;
};

// The model, or one call of a function, with the subgraphs inside it.
struct Frame {
  const Repeated<OperatorSetIdProto>& opsets;
  const FunctionProto* function = nullptr;
  const SourceOp* call = nullptr;
};

class Lister {
 public:
  Lister(Context& context, const Frame& frame, const Lister* outer, int depth)
      : context_(context), frame_(frame), outer_(outer), depth_(depth) {
    if (depth > mostNesting) invalid("its functions call themselves, or nest more than ", mostNesting, " deep");
  }

  std::shared_ptr<Listing> list(const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializer()) addInitializer(tensor);
    for (const SparseTensorProto& tensor : graph.sparse_initializer())
      listing_->tensors[define(tensor.values().name())].constant = constantOf(*context_.file, tensor);
    defineOutputs(graph.node());
    // Old files list their weights among the inputs.
    for (const ValueInfoProto& input : graph.input())
      if (!ids_.contains(input.name())) listing_->inputs.push_back({input.name(), define(input.name())});
    std::map<std::string, Dim> symbols;
    for (const auto* infos : {&graph.input(), &graph.output(), &graph.value_info()}) declare(*infos, symbols);
    for (const NodeProto& node : graph.node()) addNode(node);
    for (const ValueInfoProto& output : graph.output()) addOutput(output.name());
    return listing_;
  }

  std::shared_ptr<Listing> list(const FunctionProto& function) {
    const std::vector<bool>& hasInput = frame_.call->hasInput;
    if (std::ssize(hasInput) > function.input_size())
      invalid("the function ", function.name(), " is called with too many inputs");
    for (size_t i = 0; const std::string& name : function.input()) {
      if (i < hasInput.size() && hasInput[i++])
        listing_->inputs.push_back({name, define(name)});
      else
        ids_[name] = absent;
    }
    defineOutputs(function.node());
    for (const NodeProto& node : function.node()) addNode(node);
    for (const std::string& output : function.output()) addOutput(output);
    return listing_;
  }

 private:
  TensorId define(const std::string& name) {
    const auto id = static_cast<TensorId>(listing_->tensors.size());
    if (!ids_.emplace(name, id).second) invalid("two tensors are named ", name);
    listing_->tensors.push_back({.name = name});
    return id;
  }

  void addInitializer(const TensorProto& tensor) {
    ListedTensor& listed = listing_->tensors[define(tensor.name())];
    listed.constant = constantOf(*context_.file, tensor);
    listed.storedType = nameOfOtherType(tensor.data_type());
  }

  void defineOutputs(const Repeated<NodeProto>& nodes) {
    for (const NodeProto& node : nodes)
      for (const std::string& name : node.output())
        if (!name.empty()) define(name);
  }

  void declare(const Repeated<ValueInfoProto>& infos, std::map<std::string, Dim>& symbols) {
    for (const ValueInfoProto& info : infos) {
      const auto found = ids_.find(info.name());
      if (found == ids_.end() || !info.has_type()) continue;
      ListedTensor& tensor = listing_->tensors[found->second];
      if (tensor.declared || tensor.constant) continue;
      tensor.declared = typeOf(info.type(), symbols);
      tensor.storedType = nameOfOtherType(info.type().tensor_type().elem_type());
    }
  }

  bool isLeftOut(const std::string& name) const {
    const auto found = ids_.find(name);
    return found != ids_.end() ? found->second == absent : outer_ && outer_->isLeftOut(name);
  }

  // A subgraph takes the names that it does not define as further inputs. Elsewhere the importer reports them.
  TensorId use(const std::string& name) {
    if (name.empty() || isLeftOut(name)) return absent;
    if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
    const TensorId id = define(name);
    if (outer_) {
      listing_->inputs.push_back({name, id});
      captures_.push_back(name);
    }
    return id;
  }

  void addOutput(const std::string& name) {
    const TensorId id = use(name);
    if (id == absent) invalid("an output has no name, or is an input that is left out");
    listing_->outputs.push_back({name, id});
  }

  int64_t opsetOf(std::string_view domain) const {
    for (const auto* opsets : {&frame_.opsets, &context_.file->model.opset_import()})
      for (const OperatorSetIdProto& opset : *opsets)
        if (domainOf(opset.domain()) == domain) return opset.version();
    return 1;
  }

  // Null for a reference to an attribute that the call leaves out.
  const AttributeProto* resolve(const AttributeProto& attribute) const {
    const std::string& name = attribute.ref_attr_name();
    if (name.empty()) return &attribute;
    if (!frame_.call) invalid("an attribute refers to ", name, " outside a function");
    if (const auto given = frame_.call->attributes.find(name); given != frame_.call->attributes.end())
      return given->second;
    const auto& defaults = frame_.function->attribute_proto();
    const auto found = std::ranges::find(defaults, name, &AttributeProto::name);
    return found == defaults.end() ? nullptr : &*found;
  }

  void addBodies(SourceOp& source) {
    const NodeProto& node = *source.proto;
    if (const auto called = context_.functions.find(text(source.op, ":", node.overload()));
        called != context_.functions.end()) {
      const FunctionProto& function = *called->second;
      context_.calledNodes += function.node_size() + 1;
      if (context_.calledNodes > mostCalledNodes)
        fail(ErrorCode::TooLarge, "its functions expand to more than ", mostCalledNodes, " nodes");
      const Frame frame{function.opset_import(), &function, &source};
      source.bodies[std::string(functionBody)].listing = Lister(context_, frame, nullptr, depth_ + 1).list(function);
      return;
    }
    for (const auto& [name, attribute] : source.attributes) {
      if (!attribute->has_g() || name == functionBody) continue;
      Lister inner(context_, frame_, this, depth_ + 1);
      const std::shared_ptr<Listing> listing = inner.list(attribute->g());
      listing->name = name;
      source.bodies[name] = {listing, source.captures.size(), inner.captures_.size()};
      source.captures.insert(source.captures.end(), inner.captures_.begin(), inner.captures_.end());
    }
  }

  Type declaredResult(TensorId id) const {
    const Type unknown = Type::unranked(DType::Other);
    const Type type = id == absent ? unknown : listing_->tensors[id].declared.value_or(unknown);
    return context_.changesShapes && type.isRanked() ? type.withShape(Shape(type.rank(), Dim::symbol())) : type;
  }

  void addNode(const NodeProto& node) {
    const std::string_view domain = domainOf(node.domain());
    const auto source = std::make_shared<SourceOp>(SourceOp{.file = context_.file,
                                                            .proto = &node,
                                                            .op = qualified(domain, node.op_type()),
                                                            .opset = opsetOf(domain),
                                                            .isInFunction = frame_.call != nullptr});
    ListedNode listed{.name = node.name(), .op = source->op};
    for (const std::string& name : node.input())
      source->hasInput.push_back(listed.inputs.emplace_back(use(name)) != absent);
    for (const std::string& name : node.output()) {
      const TensorId id = listed.outputs.emplace_back(use(name));
      source->hasOutput.push_back(id != absent);
      source->declaredResults.push_back(declaredResult(id));
    }
    for (const AttributeProto& attribute : node.attribute())
      if (const AttributeProto* resolved = resolve(attribute)) source->attributes[attribute.name()] = resolved;
    addBodies(*source);
    addCaptures(listed, *source);
    for (const auto& [name, body] : source->bodies) listed.subgraphs.push_back(body.listing);
    listed.translate = translatorFor(source, context_.mayKeep);
    listed.attributes = [source] { return attributesOf(*source); };
    if (!context_.mayKeep && hasStringLabels(*source)) setLabelsApart(listed);
    listing_->nodes.push_back(std::move(listed));
  }

  // Each body takes its own copy of an outer tensor, which is shown once.
  void addCaptures(ListedNode& listed, const SourceOp& source) {
    if (source.captures.empty()) return;
    Wiring& shown = listed.storedWiring.emplace(listed.inputs, listed.outputs);
    for (const std::string& name : source.captures)
      if (const TensorId id = listed.inputs.emplace_back(use(name)); !std::ranges::contains(shown.inputs, id))
        shown.inputs.push_back(id);
  }

  // They get a node of their own to be refused, so that the refusal can offer the classifier's scores.
  void setLabelsApart(ListedNode& classifier) {
    const auto refuse = [](const Translation&) -> Values {
      unsupported("its labels are strings, which only ONNX has; its scores are in the order of the labels");
    };
    listing_->nodes.push_back({.op = classifier.op, .outputs = {classifier.outputs[0]}, .translate = refuse});
    classifier.outputs[0] = absent;
  }

  Context& context_;
  const Frame& frame_;
  const Lister* outer_;  // of the graph around a subgraph
  int depth_;
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  std::unordered_map<std::string, TensorId> ids_;
  std::vector<std::string> captures_;
};

}  // namespace

ListedModel listModel(const ModelFile& source, const ImportOptions& options) {
  Context context{
      .file = openFile(source), .mayKeep = options.to == family, .changesShapes = !options.inputShapes.empty()};
  const ModelProto& model = context.file->model;
  if (!model.training_info().empty()) unsupported("it holds a training graph, and we convert only for inference");
  for (const FunctionProto& function : model.functions())
    context.functions[text(qualified(domainOf(function.domain()), function.name()), ":", function.overload())] =
        &function;

  const Frame frame{model.opset_import()};
  ListedModel listed{
      .signatures = {Lister(context, frame, nullptr, 0).list(model.graph())},
      .annotations = {.family = std::string(family), .original = context.file, .simulatesQuantization = true}};
  listed.annotations.metadata = readMetadata(model);
  return listed;
}

}  // namespace ferry::onnx
