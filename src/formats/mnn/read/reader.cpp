// Lists a .mnn file. Its inputs and constants are ops there, and tensors here.
#include "formats/mnn/read/reader.h"

#include <algorithm>

#include "base/words.h"
#include "formats/mnn/data_types.h"
#include "formats/mnn/read/scales.h"
#include "formats/mnn/read/weights.h"

namespace ferry::mnn {
namespace {

using fb::Kind;
using flatbuffers::Offset;
using flatbuffers::Vector;

const std::vector<Respelling>& allRespellings() {
  static const std::vector<Respelling> all = [] {
    std::vector<Respelling> rows;
    for (const auto family : {arithmeticRespellings, controlRespellings, convolutionRespellings, imageRespellings,
                              layerRespellings, movementRespellings, selectionRespellings})
      for (const Respelling& row : family()) rows.push_back(row);
    return rows;
  }();
  return all;
}

std::string opNameOf(const fb::Op& op) {
  const std::string_view name = fb::EnumNameKind(op.kind());
  return name.empty() ? text("Op", static_cast<int>(op.kind())) : std::string(name);
}

// The names of the subgraphs, in the order of Site::callees.
std::vector<std::string> calleesOf(const fb::Op& op) {
  if (const auto* branch = op.parameter_as_If())
    return {stringOf(branch->then_graph()), stringOf(branch->else_graph())};
  const auto* loop = op.parameter_as_While();
  if (!loop) return {};
  if (!loop->condition()) return {stringOf(loop->body())};
  return {stringOf(loop->body()), loop->condition()->str()};
}

// What the listings of one file share. As in the runtime, a subgraph can call only those that come before it.
struct Library {
  std::shared_ptr<const FlatbufferFile> file;
  Weights weights;
  std::map<std::string, Subgraph> subgraphs;
};

class Lister {
 public:
  Lister(const Library& library, const Vector<Offset<flatbuffers::String>>* names,
         const Vector<Offset<fb::Description>>* descriptions)
      : library_(library), storedCount_(itemsOf(names).size()) {
    for (const flatbuffers::String* name : itemsOf(names)) addTensor({.name = name->str()});
    for (const fb::Description* each : itemsOf(descriptions))
      if (each->quantization()) tags_->scales[idOf(each->tensor())] = each->quantization();
  }

  Subgraph listModel(const fb::Net& net) {
    for (const fb::Op* op : itemsOf(net.ops()))
      if (op->kind() == Kind::Input)
        addInput(*op);
      else
        add(*op);
    for (const flatbuffers::String* name : itemsOf(net.outputs())) listing_->outputs.push_back(endNamed(name->str()));
    if (listing_->outputs.empty()) listing_->outputs = unreadTensors(net);
    return {listing_, tags_};
  }

  // Its Input ops say nothing that can be relied on.
  Subgraph listSubgraph(const fb::Subgraph& subgraph) {
    for (const fb::Op* op : itemsOf(subgraph.ops()))
      if (op->kind() != Kind::Input) add(*op);
    listing_->name = stringOf(subgraph.name());
    for (const TensorId id : idsOf(subgraph.inputs())) listing_->inputs.push_back(endFor(id));
    for (const TensorId id : idsOf(subgraph.outputs())) listing_->outputs.push_back(endFor(id));
    return {listing_, tags_};
  }

 private:
  TensorId addTensor(ListedTensor tensor) {
    tags_->formats.push_back(fb::Format::NCHW);
    return listing_->add(std::move(tensor));
  }

  TensorId idOf(int64_t index) const {
    if (index < 0 || index >= storedCount_) invalid("there is no tensor ", index);
    return static_cast<TensorId>(index);
  }

  std::vector<TensorId> idsOf(const Vector<int32_t>* indices) const {
    std::vector<TensorId> ids;
    for (const int32_t index : itemsOf(indices)) ids.push_back(idOf(index));
    return ids;
  }

  ListedEnd endFor(TensorId id) const { return {listing_->tensors[id].name, id}; }

  ListedEnd endNamed(const std::string& name) const {
    const auto found = std::ranges::find(listing_->tensors, name, &ListedTensor::name);
    if (found == listing_->tensors.end()) invalid("its output ", name, " is none of its tensors");
    return endFor(static_cast<TensorId>(found - listing_->tensors.begin()));
  }

  std::vector<ListedEnd> unreadTensors(const fb::Net& net) const {
    std::set<TensorId> unread;
    for (const fb::Op* op : itemsOf(net.ops()))
      for (const TensorId id : idsOf(op->outputs())) unread.insert(id);
    for (const fb::Op* op : itemsOf(net.ops()))
      for (const TensorId id : idsOf(op->inputs())) unread.erase(id);
    std::vector<ListedEnd> ends;
    for (const TensorId id : unread) ends.push_back(endFor(id));
    return ends;
  }

  void addInput(const fb::Op& op) {
    const TensorId id = idOf(itemAt(op.outputs(), 0, "output"));
    const fb::Input* input = op.parameter_as_Input();
    if (!input) invalid("the input ", listing_->tensors[id].name, " has no type");
    Shape shape;
    for (const int32_t size : itemsOf(input->dims())) shape.push_back(size < 0 ? Dim::symbol() : Dim(size));
    const DType dtype = dtypeOf(input->data_type());
    listing_->tensors[id].declared = input->dims() ? Type(dtype, shape) : Type::unranked(dtype);
    tags_->formats[id] = input->format();
    listing_->inputs.push_back(endFor(id));
  }

  void addConstant(const fb::Op& op, const fb::Blob& blob) {
    const TensorId id = idOf(itemAt(op.outputs(), 0, "output"));
    ListedTensor& tensor = listing_->tensors[id];
    tensor.constant = library_.weights.of(blob);
    tensor.declared = tensor.constant->type();
    tags_->formats[id] = blob.format();
  }

  // An op whose weights or subgraphs cannot be read is refused only if an output needs it.
  void add(const fb::Op& op) {
    ListedNode node{stringOf(op.name()), opNameOf(op), idsOf(op.inputs()), idsOf(op.outputs())};
    try {
      const fb::Blob* blob = op.parameter_as_Blob();
      if (blob && (op.kind() == Kind::Const || op.kind() == Kind::TrainableParam)) return addConstant(op, *blob);
      complete(node, op);
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;
      node.translate = [error](const Translation&) -> Values { throw error; };
    }
    listing_->nodes.push_back(std::move(node));
  }

  void complete(ListedNode& node, const fb::Op& op) {
    std::vector<TensorId> embedded;
    for (ListedTensor& tensor : library_.weights.embeddedIn(op)) {
      tensor.name = text(node.name.empty() ? node.op : node.name, "/", tensor.name);
      embedded.push_back(addTensor(std::move(tensor)));
    }
    if (!node.inputs.empty()) node.inputs.insert(node.inputs.begin() + 1, embedded.begin(), embedded.end());

    const auto site = std::make_shared<Site>(library_.file, &op, Wiring{node.inputs, node.outputs}, tags_);
    for (const std::string& name : calleesOf(op)) {
      const auto callee = library_.subgraphs.find(name);
      if (callee == library_.subgraphs.end()) invalid("no subgraph named ", name, " comes before it");
      node.subgraphs.push_back(site->callees.emplace_back(callee->second).listing);
    }
    const auto row = std::ranges::find(allRespellings(), op.kind(), &Respelling::kind);
    if (row == allRespellings().end()) return;
    node.attributes = [site] { return attributesOf(*site); };
    node.translate = [site, row](const Translation& t) {
      return respellWithScales(*row, Reading(t, *site, row->variant));
    };
  }

  const Library& library_;
  int64_t storedCount_;
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  std::shared_ptr<Tags> tags_ = std::make_shared<Tags>();
};

bool reachesImageOp(const Listing& listing, TensorId input) {
  std::set<TensorId> images{input};
  for (const ListedNode& node : listing.nodes) {
    if (node.inputs.empty() || !images.contains(node.inputs[0])) continue;
    if (hasWord("Convolution ConvolutionDepthwise Deconvolution DeconvolutionDepthwise Pooling Interp", node.op))
      return true;
    if (hasWord("BinaryOp Cast ConvertTensor Identity Padding Permute Transpose UnaryOp", node.op))
      images.insert(node.outputs.begin(), node.outputs.end());
  }
  return false;
}

// MNNConvert spells a scalar and an unknown shape alike. The runtime shows both as a scalar.
void settleRank(Listing& listing, const ListedEnd& input, const ImportOptions& options) {
  Type& type = *listing.tensors[input.tensor].declared;
  if (type.isRanked() || options.inputShapes.contains(input.name) || options.inputShapes.contains("")) return;
  Shape shape(reachesImageOp(listing, input.tensor) ? 4 : 0);
  for (Dim& size : shape) size = Dim::symbol();
  type = type.withShape(shape);
}

}  // namespace

// The format has no magic number.
Recognition recognise(const ModelFile& file) {
  return !file.isFolder() && hasExtension(file.name(), ".mnn") ? Recognition::Perhaps : Recognition::No;
}

ListedModel read(const ModelFile& file, const ImportOptions& options) {
  const auto buffer = std::make_shared<const FlatbufferFile>(file.content(), findPayloads);
  const auto& net = buffer->verifiedRoot<fb::Net>();
  if (itemsOf(net.ops()).empty()) invalid("it has no ops");
  if (net.usage() == fb::Usage::Static)
    unsupported(
        "it was saved as a static model, whose ops have become the runtime's own commands. Convert its source again");

  Library library{buffer, {file, *buffer}};
  for (const fb::Subgraph* each : itemsOf(net.subgraphs()))
    library.subgraphs[stringOf(each->name())] =
        Lister(library, each->tensors(), each->descriptions()).listSubgraph(*each);
  const Subgraph main = Lister(library, net.tensors(), net.descriptions()).listModel(net);
  for (const ListedEnd& input : main.listing->inputs) settleRank(*main.listing, input, options);
  return {{main.listing}, {.simulatesQuantization = !main.tags->scales.empty()}};
}

std::vector<std::string> readOps() {
  std::vector<std::string> names;
  for (const Respelling& row : allRespellings()) names.emplace_back(fb::EnumNameKind(row.kind));
  return names;
}

}  // namespace ferry::mnn
