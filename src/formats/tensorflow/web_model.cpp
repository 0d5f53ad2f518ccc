// A TensorFlow.js graph model: a GraphDef in JSON, whose constants have their values in shards beside it.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/plan.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/readers.h"
#include "formats/tensorflow/signature.h"

namespace ferry::tensorflow {
namespace {

using Weight = tf::WebModel::Weight;

// The shards of one group, read from front to back.
class Shards {
 public:
  Shards(const ModelFile& file, const tf::WebModel::Group& group) {
    for (const std::string& path : group.paths()) bytes_->append(file.companion(path));
  }

  SourcePtr take(int64_t size) {
    SourcePtr part = rangeOf(bytes_, position_, static_cast<uint64_t>(size));
    position_ += part->size();
    return part;
  }

  // Each has its length in front.
  void skipStrings(int64_t count) {
    for (int64_t i = 0; i < count; ++i) take(Constant(DType::UInt32, {}, take(4)).ints()[0]);
  }

 private:
  std::shared_ptr<Plan> bytes_ = std::make_shared<Plan>();
  uint64_t position_ = 0;
};

// Quantization only shortens the download: the model computes with stored * scale + min.
Constant expanded(const Constant& stored, const tf::WebModel::Quantization& quantization, DType dtype) {
  if (stored.dtype() == DType::Float16) return stored.converted(dtype);
  const Constant flat = stored.reshaped({stored.count()});
  const auto rows = [=, scale = quantization.scale(), min = quantization.min()](int64_t begin, int64_t end) {
    std::vector<double> values = flat.rows(begin, end).reals();
    for (double& value : values)
      value = isFloat(dtype) ? (value * scale) + min : std::floor((value * scale) + min + 0.5);
    return Tensor::ofReals(dtype, {end - begin}, values);
  };
  return Constant::computed(dtype, flat.shape(), rows).reshaped(stored.shape());
}

DType dtypeCalled(const std::string& name) {
  const std::optional<DType> dtype = dtypeNamed(name);
  if (!dtype || dtype == DType::Other) invalid("a weight has the type \"", name, "\"");
  return *dtype;
}

// Nothing for strings.
std::optional<Constant> takeWeight(Shards& shards, const Weight& weight) {
  Ints shape(weight.shape().begin(), weight.shape().end());
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    invalid(weight.name(), " has the shape ", shape);
  if (weight.dtype() == "string") {
    shards.skipStrings(product(shape));
    return std::nullopt;
  }
  const bool hasParts = weight.dtype() == "complex64";
  if (hasParts) shape.push_back(2);
  const DType dtype = hasParts ? DType::Float32 : dtypeCalled(weight.dtype());
  const DType storage = weight.has_quantization() ? dtypeCalled(weight.quantization().dtype()) : dtype;
  const Constant stored(storage, shape, shards.take(product({product(shape), byteSize(storage)})));
  return weight.has_quantization() ? expanded(stored, weight.quantization(), dtype) : stored;
}

Manifest manifestOf(const ModelFile& file, const tf::WebModel& web) {
  Manifest manifest;
  for (const tf::WebModel::Group& group : web.weights_manifest()) {
    Shards shards(file, group);
    for (const Weight& weight : group.weights())
      if (const std::optional<Constant> constant = takeWeight(shards, weight))
        manifest.insert_or_assign(weight.name(), ManifestEntry{*constant, weight.quantization().dtype()});
  }
  return manifest;
}

// The members of userDefinedMetadata, each as JSON, but for those in which the converter keeps the signature.
std::vector<Metadata> metadataOf(const Messages& messages) {
  constexpr std::string_view prefix = "user_defined_metadata.";
  std::vector<Metadata> entries;
  for (const UnknownField& field : messages.unknownWebFields) {
    if (!field.path.starts_with(prefix)) continue;
    const std::string name = field.path.substr(prefix.size());
    if (name.starts_with("signature.") || name == "structuredOutputKeys") continue;
    entries.push_back({.name = name, .content = memorySource(field.value)});
  }
  return entries;
}

}  // namespace

Recognition recogniseWebModel(const ModelFile& file) {
  const std::string_view head = file.head();
  const bool hasKey = head.contains("\"modelTopology\"") || head.contains("\"weightsManifest\"") ||
                      head.contains("\"graph-model\"") || head.contains("\"convertedBy\"");
  return hasKey && head.substr(0, head.find('"')).contains('{') ? Recognition::Perhaps : Recognition::No;
}

std::map<std::string, Constant> readWebWeights(const ModelFile& file, std::string_view manifest) {
  const Messages messages(memorySource(text(R"({"weightsManifest":)", manifest, "}")), Messages::Kind::Web, true);
  std::map<std::string, Constant> weights;
  for (const auto& [name, entry] : manifestOf(file, messages.web))
    weights.emplace(name, entry.storedType == "float16" ? entry.constant.converted(DType::Float16) : entry.constant);
  return weights;
}

ListedModel readWebModel(const ModelFile& file, const ImportOptions& options) {
  const auto messages = std::make_shared<const Messages>(file.content(), Messages::Kind::Web, true);
  const tf::WebModel& web = messages->web;
  if (web.model_topology().node().empty()) invalid("its modelTopology has no nodes");
  const auto program = std::make_shared<Program>(messages, web.model_topology(), manifestOf(file, web));
  const tf::SignatureDef& signature = web.has_signature() ? web.signature() : web.user_defined_metadata().signature();
  ListedModel model{.annotations = {.metadata = metadataOf(*messages)}};
  addSignature(model, program, endsOf(signature, *program, options, EndOrder::AsListed), options);
  return model;
}

}  // namespace ferry::tensorflow
