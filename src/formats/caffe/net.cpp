#include "formats/caffe/net.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/words.h"
#include "formats/caffe/attributes.h"
#include "formats/caffe/reading.h"
#include "formats/caffe/weights.h"

namespace ferry::caffe {
namespace {

const std::vector<LayerType>& allLayerTypes() {
  static const std::vector<LayerType> all = [] {
    std::vector<LayerType> rows;
    for (const auto family : {detectionLayers, elementwiseLayers, movementLayers, recurrentLayers, visionLayers})
      for (const LayerType& row : family()) rows.push_back(row);
    return rows;
  }();
  return all;
}

// INNER_PRODUCT is the old spelling of InnerProduct.
std::string folded(std::string_view type) {
  std::string plain;
  for (const unsigned char letter : type)
    if (letter != '_') plain += static_cast<char>(std::tolower(letter));
  return plain;
}

bool meets(const Message& rule, const Message& state) {
  const int64_t level = state.integer("level");
  const std::vector<std::string> stages = state.texts("stage");
  const auto isOn = [&](const std::string& stage) { return std::ranges::count(stages, stage) > 0; };
  return rule.text("phase", "TEST") == "TEST" && level >= rule.integer("min_level", level) &&
         level <= rule.integer("max_level", level) && std::ranges::all_of(rule.texts("stage"), isOn) &&
         std::ranges::none_of(rule.texts("not_stage"), isOn);
}

bool runsInInference(const Message& layer, const Message& state) {
  const auto isMet = [&](const Message& rule) { return meets(rule, state); };
  return layer.has("include") ? std::ranges::any_of(layer.children("include"), isMet)
                              : std::ranges::none_of(layer.children("exclude"), isMet);
}

std::function<Values(const Translation&)> refusal(const ferry::Message& reason) {
  return [reason](const Translation&) -> Values { unsupported(reason); };
}

// Whether the tops are views of the bottom's memory, which Caffe does not copy.
bool sharesMemory(const Message& layer, std::string_view type) {
  if (type == "permute") return isIdentity(layer.child("permute_param").ints("order"));
  if (type == "concat" || type == "slice") return layer.texts("bottom").size() == 1 && layer.texts("top").size() == 1;
  return hasWord("flatten reshape split", type);
}

Values translate(const Translation& t, const LayerType& type, size_t bottomCount, bool keepsState) {
  const Reading n(t, bottomCount, type.variant, keepsState);
  Values tops = respell(type.read, n);
  if (n.usedBlobs < n.blobs.size())
    unsupported("it has ", n.blobs.size(), " blobs of weights, and Caffe's layer takes ", n.usedBlobs);
  return tops;
}

class NetLister {
 public:
  NetLister(const Net& net, const ImportOptions& options) : net_(net), options_(options), weights_(net) {
    for (const UnknownField& field : net.unknownFields) {
      const size_t dot = field.path.find('.');
      if (dot != std::string::npos) unknownFields_[field.path.substr(0, dot)].push_back(field.path.substr(dot + 1));
    }
  }

  ListedModel list() {
    const Message& structure = net_.structure;
    addDeclaredInputs();
    const Message state = structure.child("state");
    size_t index = 0;
    for (const Message& layer : structure.children(layersField(structure))) {
      if (runsInInference(layer, state)) add(layer, unknownFields_[text(layersField(structure), "[", index, "]")]);
      ++index;
    }
    // In the order of their names, as in Caffe.
    for (const auto& [name, blob] : blobs_)
      if (!blob.isRead) listing_->outputs.push_back({name, blob.tensor});
    return std::move(model_);
  }

 private:
  // The latest content of a name, which layers may overwrite.
  struct Blob {
    TensorId tensor;
    std::string writer;  // empty for an input
    bool isRead = false;
    TensorId memory = tensor;  // the same for blobs that are views of each other
  };

  void addDeclaredInputs() {
    const std::vector<std::string> names = net_.structure.texts("input");
    const std::vector<Message> shapes = net_.structure.children("input_shape");
    const Shape sizes = shapeOf(net_.structure.ints("input_dim"));
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      if (i < std::ssize(shapes))
        addInput(names[i], shapeOf(shapes[i].ints("dim")));
      else
        addInput(names[i],
                 4 * (i + 1) <= std::ssize(sizes) ? std::optional(part(sizes, 4 * i, 4 * (i + 1))) : std::nullopt);
    }
  }

  void addInput(const std::string& name, std::optional<Shape> shape) {
    if (shape)
      for (Dim& size : *shape)
        if (size.value() <= 0) size = Dim::symbol();
    const TensorId tensor = write(name, "");
    listing_->tensors[tensor].declared = shape ? Type(DType::Float32, *shape) : Type::unranked(DType::Float32);
    listing_->inputs.push_back({name, tensor});
  }

  void addInputs(const Message& layer) {
    const std::vector<std::string> tops = layer.texts("top");
    const std::vector<Message> shapes = layer.child("input_param").children("shape");
    for (size_t i = 0; i < tops.size(); ++i)
      addInput(tops[i], shapes.empty() ? std::nullopt
                                       : std::optional(shapeOf(shapes[std::min(i, shapes.size() - 1)].ints("dim"))));
  }

  // Its first top holds images. We leave out its preprocessing only if the user asks for that top as an input.
  void addDataSource(const Message& layer) {
    const std::vector<std::string> tops = layer.texts("top");
    for (size_t i = 0; i < tops.size(); ++i) addInput(tops[i], i == 0 ? std::optional(Shape(4, -1)) : std::nullopt);
    const Message steps = layer.child("transform_param");
    const bool changesValues = steps.has("scale") || steps.has("mean_file") || steps.has("mean_value");
    if (!changesValues || tops.empty() || std::ranges::contains(options_.inputs, tops[0])) return;
    const TensorId raw = blobs_.at(tops[0]).tensor;
    const ferry::Message reason =
        message("it subtracts a mean from its images or scales them. For a model that takes them so prepared, add ",
                option("inputs", tops[0]));
    listing_->nodes.push_back(
        {layer.text("name"), layer.text("type"), {raw}, {write(tops[0], layer.text("name"))}, refusal(reason)});
  }

  // The states need their shapes before any are inferred, so the batch must be declared for the steps or the markers.
  bool addStates(const Message& layer, size_t count, ListedNode& node) {
    if (node.inputs.size() < 2 || !options_.inputShapes.empty()) return false;
    std::optional<Type> sequence = listing_->tensors[node.inputs[1]].declared;
    if (!sequence) sequence = listing_->tensors[node.inputs[0]].declared;
    if (!sequence || !sequence->isStatic() || sequence->rank() < 2) return false;
    const Ints shape{1, sequence->dim(1).value(), layer.child("recurrent_param").integer("num_output")};
    const Constant zeros = Constant::splat(Tensor::zeros(DType::Float32, {}), shape);
    for (size_t i = 0; i < count; ++i) {
      const std::string name = text(node.name, i == 0 ? "/hidden" : "/cell");
      node.inputs.push_back(addTensor(name));
      node.outputs.push_back(addTensor(name + "/next"));
      listing_->states.push_back({name, node.inputs.back(), node.outputs.back(), zeros});
    }
    return true;
  }

  // A layer that works in place also changes every view of its blob.
  void updateViews(const std::string& name, const std::string& writer) {
    const Blob changed = blobs_.at(name);
    const auto reshape = [](const Translation& t) {
      return Values{Expr(t.b, t.inputs[0]).reshape(t.inputs[1]->shape())};
    };
    for (auto& [other, blob] : blobs_) {
      if (other == name || blob.memory != changed.memory) continue;
      const Blob old = blob;
      listing_->nodes.push_back({text(writer, "/", other),
                                 "Reshape",
                                 {changed.tensor, old.tensor},
                                 {write(other, text(writer, "/view"))},
                                 reshape});
      blob.isRead = old.isRead;
      blob.memory = old.memory;
    }
  }

  void addTops(const Message& layer, std::string_view type, ListedNode& node) {
    const std::vector<std::string> bottoms = layer.texts("bottom");
    const bool isView = !bottoms.empty() && sharesMemory(layer, type);
    for (const std::string& name : layer.texts("top")) {
      const bool isInPlace = std::ranges::contains(bottoms, name);
      const TensorId memory = isView || isInPlace ? blobs_.at(isView ? bottoms[0] : name).memory : absent;
      node.outputs.push_back(write(name, node.name));
      if (memory != absent) blobs_.at(name).memory = memory;
      if (isInPlace && !isView) updateViews(name, node.name);
    }
  }

  void add(const Message& layer, const std::vector<std::string>& unknownFields) {
    if (layer.has("layer"))
      unsupported("its layers are in Caffe's first format; upgrade_net_proto_text brings them up to date");
    const std::string type = folded(layer.text("type"));
    if (type == "input") return addInputs(layer);
    if (type.ends_with("data") && type != "dummydata") return addDataSource(layer);

    ListedNode node{layer.text("name"), layer.text("type")};
    for (const std::string& name : layer.texts("bottom")) node.inputs.push_back(read(name, node.name));
    addTops(layer, type, node);
    const bool hasState = hasWord("lstm rnn", type) && layer.child("recurrent_param").integer("expose_hidden") == 0 &&
                          options_.state != StateHandling::Reset;
    const bool keepsState = hasState && addStates(layer, type == "lstm" ? 2 : 1, node);
    const size_t bottomCount = node.inputs.size();
    for (const Message& blob : weights_.takeBlobsOf(layer)) {
      node.inputs.push_back(addTensor(text(node.name, "/blob", node.inputs.size() - bottomCount)));
      listWeights(blob, listing_->tensors.back());
    }

    const auto row =
        std::ranges::find(allLayerTypes(), type, [](const LayerType& known) { return folded(known.name); });
    const LayerType known = row == allLayerTypes().end() ? LayerType() : *row;
    node.attributes = [=] { return attributesOf(layer, known, unknownFields); };
    if (hasState && !keepsState)
      node.translate = refusal(message("it keeps its state from one run to the next; set its expose_hidden, or add ",
                                       option("state", "reset")));
    else if (!known.name.empty())
      node.translate = [=](const Translation& t) { return translate(t, known, bottomCount, keepsState); };
    else if (type.ends_with("loss") || type == "accuracy")
      node.translate = refusal("it belongs to a training graph; convert the deploy prototxt");
    listing_->nodes.push_back(std::move(node));
  }

  TensorId addTensor(const std::string& name) { return listing_->add({.name = name}); }

  TensorId read(const std::string& name, const std::string& reader) {
    const auto blob = blobs_.find(name);
    if (blob == blobs_.end()) invalid("the layer ", reader, " reads ", name, ", which no earlier layer writes");
    blob->second.isRead = true;
    return blob->second.tensor;
  }

  // A blob's name goes to its last content, and earlier ones become BLOB/LAYER. An input keeps its name, though.
  TensorId write(const std::string& name, const std::string& writer) {
    const TensorId tensor = addTensor(name);
    if (const auto old = blobs_.find(name); old != blobs_.end()) {
      const bool wasInput = old->second.writer.empty();
      listing_->tensors[wasInput ? tensor : old->second.tensor].name =
          text(name, "/", wasInput ? writer : old->second.writer);
    }
    blobs_.insert_or_assign(name, Blob{tensor, writer});
    return tensor;
  }

  const Net& net_;
  const ImportOptions& options_;
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  ListedModel model_{{listing_}};
  Weights weights_;
  std::map<std::string, std::vector<std::string>> unknownFields_;  // their paths within a layer, by the layer's path
  std::map<std::string, Blob> blobs_;
};

}  // namespace

std::string_view layersField(const Message& net) { return net.has("layer") ? "layer" : "layers"; }

ListedModel listNet(const Net& net, const ImportOptions& options) { return NetLister(net, options).list(); }

std::vector<std::string> layerNames() {
  std::vector<std::string> names{"Input"};
  for (const LayerType& row : allLayerTypes()) names.emplace_back(row.name);
  return names;
}

}  // namespace ferry::caffe
