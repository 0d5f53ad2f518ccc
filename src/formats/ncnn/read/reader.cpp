#include "formats/ncnn/read/reader.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/words.h"
#include "formats/ncnn/read/param_file.h"
#include "formats/ncnn/read/reading.h"

namespace ferry::ncnn {
namespace {

constexpr uint64_t longestParam = 64 << 20;
constexpr std::string_view binaryMagic{"\xDD\x85\x76\x00", 4};

constexpr HarmlessAttributes harmless[] = {
    {"", "shape_hints featmask"},
    {"Gemm", "output_elempack output_elemtype constant_TILE_M constant_TILE_N constant_TILE_K"},
};

// Their first operand is read as int32, or reaches their results bit for bit.
constexpr std::string_view takingIntegers = "Embed Dequantize";
constexpr std::string_view movingBits =
    "Split Noop DeepCopy Reshape Flatten Squeeze ExpandDims Permute Crop Slice GridSample";

const std::map<std::string, LayerType, std::less<>>& layerTypes() {
  static const auto all = [] {
    std::map<std::string, LayerType, std::less<>> rows;
    for (const auto family : {attentionLayers, elementwiseLayers, movementLayers, normLayers, productLayers,
                              recurrentLayers, samplingLayers, windowLayers})
      for (const LayerType& row : family())
        for (const std::string& name : splitAt(' ', row.names)) rows.emplace(name, row);
    return rows;
  }();
  return all;
}

// Blobs have no types, so only the layers that read them tell.
std::set<std::string> blobsOfIntegers(const std::vector<Layer>& layers) {
  std::set<std::string> blobs;
  const auto isInteger = [&](const std::string& name) { return blobs.contains(name); };
  for (const Layer& layer : std::views::reverse(layers)) {
    const bool passesOn = std::ranges::any_of(layer.outputs, isInteger) && hasWord(movingBits, layer.type);
    if (!layer.inputs.empty() && (passesOn || hasWord(takingIntegers, layer.type))) blobs.insert(layer.inputs[0]);
  }
  return blobs;
}

// The runtime never checks these sizes, and many files leave them out.
Type declaredType(const NodeContext& input, DType dtype) {
  int64_t rank = 0;
  for (const char* name : {"w", "h", "c", "d"})
    if (input.has(name)) rank = 1 + std::string_view("whcd").find(name);
  Shape shape{1};
  bool isGiven = false;
  for (const std::string_view name : axisNames(rank)) {
    const int64_t size = input.integer(name, 0);
    isGiven |= size != 0 && size != unset;
    shape.push_back(size > 0 ? size : Dim::symbol());
  }
  return isGiven ? Type(dtype, shape) : Type::unranked(dtype);
}

void checkOperands(const Reading& n, const Values& blobs, std::string_view type) {
  for (const Value* blob : blobs) {
    if (!blob->type().isRanked())
      unsupported("the file does not give the shape of ", blob->name, "; add ", option("inputShapes"),
                  ", with the batch first, as in 1,3,224,224");
    if (blob->rank() < 2 || blob->rank() > mostAxes + 1)
      invalid(blob->name, " has the shape ", blob->shape(), ", but a Mat has its batch and then 1 to 4 axes");
    if (blob->isQuantized() && !n.hasArray("input_scale") && type != "Split")
      unsupported("we cannot convert it with an int8 input");
  }
}

class Lister {
 public:
  Lister(std::vector<Layer> layers, SourcePtr weights)
      : layers_(std::move(layers)), weights_(std::move(weights)), integers_(blobsOfIntegers(layers_)) {}

  ListedModel list() {
    for (const Layer& layer : layers_) add(layer);
    // Only the file's size can show that the layers which we do not know have no weights.
    if (offset_ != weights_->size())
      for (const size_t index : afterUnknown_) refuseMisplaced(listing_->nodes[index]);
    for (const TensorId id : made_)
      if (!isRead_.contains(id)) listing_->outputs.push_back({listing_->tensors[id].name, id});
    return {.signatures = {listing_}, .annotations = {.simulatesQuantization = true}};
  }

 private:
  void add(const Layer& layer) {
    ListedNode node{layer.name, layer.type};
    for (const std::string& name : layer.inputs) node.inputs.push_back(read(name, layer));
    for (const std::string& name : layer.outputs) node.outputs.push_back(write(name));
    const auto row = layerTypes().find(layer.type);
    const bool isKnown = row != layerTypes().end();
    const NodeContext parameters(scratchBuilder_, {}, layer.parameters, 0, isKnown ? row->second.variant : 0);
    if (layer.type == "Input") return addInputs(parameters, node.outputs);

    if (isKnown)
      addMeaning(row->second, {parameters, weights_, offset_}, layer, node);
    else if (firstUnknown_.empty())
      firstUnknown_ = layer.name;
    layer.parameters.excuse(layer.type, harmless);
    node.attributes = [attributes = layer.parameters] { return attributes; };
    listing_->nodes.push_back(std::move(node));
  }

  void addInputs(const NodeContext& parameters, const std::vector<TensorId>& blobs) {
    for (const TensorId id : blobs) {
      ListedTensor& tensor = listing_->tensors[id];
      tensor.declared = declaredType(parameters, integers_.contains(tensor.name) ? DType::Int32 : DType::Float32);
      listing_->inputs.push_back({tensor.name, id});
    }
  }

  void addMeaning(const LayerType& type, Loading loading, const Layer& layer, ListedNode& node) {
    try {
      if (type.load) type.load(loading);
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;
      if (firstUnknown_.empty()) fail(error.code, "the layer ", layer.name, ": ", error.message);
      return refuseMisplaced(node);
    }
    if (!firstUnknown_.empty() && !loading.arrays.empty()) afterUnknown_.push_back(listing_->nodes.size());

    const bool holdsIntegers =
        layer.type == "MemoryData" && !layer.outputs.empty() && integers_.contains(layer.outputs[0]);
    std::vector<std::string_view> names;
    for (const auto& [name, constant] : loading.arrays) {
      names.push_back(name);
      node.inputs.push_back(addTensor(text(layer.name, "/", name)));
      listing_->tensors.back().constant =
          holdsIntegers && constant.dtype() == DType::Float32 ? constant.relabelled(DType::Int32) : constant;
    }
    node.translate = [&type, names, op = layer.type](const Translation& t) {
      const Reading n(t, type.variant, names);
      checkOperands(n, {t.inputs.begin(), t.inputs.begin() + static_cast<ptrdiff_t>(n.inputCount())}, op);
      Values results = respell(type.read, n);
      n.refuseFurtherInputs();
      return results;
    };
  }

  void refuseMisplaced(ListedNode& node) const {
    node.translate = [name = firstUnknown_](const Translation&) -> Values {
      unsupported("its weights come after those of ", name, ", a layer that we do not know");
    };
  }

  TensorId addTensor(const std::string& name) { return listing_->add({.name = name}); }

  TensorId read(const std::string& name, const Layer& reader) {
    const auto blob = blobs_.find(name);
    if (blob == blobs_.end()) invalid("the layer ", reader.name, " reads ", name, ", which no earlier layer writes");
    isRead_.insert(blob->second);
    return blob->second;
  }

  // Of several blobs with one name, the runtime finds the first.
  TensorId write(const std::string& name) {
    blobs_.emplace(name, made_.emplace_back(addTensor(name)));
    return made_.back();
  }

  std::vector<Layer> layers_;
  SourcePtr weights_;
  uint64_t offset_ = 0;
  std::set<std::string> integers_;
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  std::map<std::string, TensorId> blobs_;
  std::vector<TensorId> made_;
  std::set<TensorId> isRead_;
  std::string firstUnknown_;
  std::vector<size_t> afterUnknown_;  // the nodes whose weights follow it
  Graph scratch_;
  Builder scratchBuilder_{scratch_};
};

std::string baseName(const ModelFile& file) { return file.name().substr(file.name().rfind('/') + 1); }

// For model.bin, the text beside it.
SourcePtr paramBeside(const ModelFile& file) {
  if (file.isFolder() || !file.name().ends_with(".bin")) return nullptr;
  for (const std::string& name : file.list())
    if (hasExtension(name, ".param") && weightsFileOf(name) == baseName(file)) return file.find(name);
  return nullptr;
}

}  // namespace

Recognition recognise(const ModelFile& file) {
  if (startsWithMagic(file.head())) return Recognition::Surely;
  return file.head().starts_with(binaryMagic) || paramBeside(file) ? Recognition::Perhaps : Recognition::No;
}

ListedModel read(const ModelFile& file, const ImportOptions& /*options*/) {
  if (file.head().starts_with(binaryMagic))
    unsupported(
        "this is the form of a .param that ncnn2mem makes, which has no names; give the text that it came from");
  const bool isParam = startsWithMagic(file.head());
  const SourcePtr param = isParam ? file.content() : paramBeside(file);
  if (!param) invalid("it does not start with ", magic);
  if (param->size() > longestParam) fail(ErrorCode::TooLarge, "the .param has more than ", longestParam, " bytes");
  std::vector<Layer> layers = parseLayers(readString(*param, 0, param->size()));
  const SourcePtr weights = isParam ? buffered(file.companion(weightsFileOf(baseName(file)))) : file.content();
  return Lister(std::move(layers), weights).list();
}

std::vector<std::string> layerNames() {
  std::vector<std::string> names{"Input"};
  for (const auto& [name, row] : layerTypes()) names.push_back(name);
  return names;
}

}  // namespace ferry::ncnn
