#include "formats/keras/containers.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/words.h"
#include "base/zip/archive.h"
#include "formats/keras/lister.h"
#include "formats/keras/teachable_machine.h"
#include "formats/keras/weights.h"
#include "formats/tensorflow/readers.h"

namespace ferry::keras {
namespace {

constexpr const char* archivedConfig = "config.json";
constexpr const char* archivedMetadata = "metadata.json";
constexpr const char* archivedWeights = "model.weights.h5";

std::string textOf(const SourcePtr& file) { return readString(*file, 0, file->size()); }

bool isJsonObject(std::string_view head) { return head.substr(0, head.find('"')).contains('{'); }

std::shared_ptr<ParsedModel> withConfig(std::string text) {
  const auto saved = std::make_shared<ParsedModel>();
  saved->text = std::move(text);
  if (saved->text.starts_with("\xEF\xBB\xBF")) saved->text.erase(0, 3);
  saved->json = Json::parse(saved->text);
  return saved;
}

// Where a file says which Keras wrote it.
struct Provenance {
  // The first to say counts.
  void learn(const Json& object) {
    if (version.empty() && object.find("keras_version")) version = object["keras_version"].string();
    if (backend.empty() && object.find("backend")) backend = object["backend"].string();
  }

  void learn(const hdf5::Object& group) {
    for (const std::string& each : group.texts("keras_version")) version = version.empty() ? each : version;
    for (const std::string& each : group.texts("backend")) backend = backend.empty() ? each : backend;
  }

  void learnFromMetadata(const SourcePtr& file) {
    if (file) learn(withConfig(textOf(file))->json);
  }

  std::string version;
  std::string backend;
};

void parse(ParsedModel& saved, const Json& config, const Provenance& provenance) {
  saved.version =
      provenance.version.empty() ? Version::guess(saved.text) : Version::parse(provenance.version, provenance.backend);
  saved.model = parseModel(config, saved.version);
}

ListedModel listed(const std::shared_ptr<const ParsedModel>& saved, const Provenance& provenance) {
  ListedModel model{.signatures = {listModel(saved)}};
  if (!provenance.version.empty()) model.annotations.details.emplace_back("keras", provenance.version);
  return model;
}

ListedModel readWithWeights(std::string config, Provenance provenance, const std::vector<hdf5::Object>& files,
                            const OpenFile& openFile) {
  const std::shared_ptr<ParsedModel> saved = withConfig(std::move(config));
  const hdf5::Object groups = files[0].find("model_weights").value_or(files[0]);
  provenance.learn(saved->json);
  provenance.learn(files[0]);
  provenance.learn(groups);
  parse(*saved, saved->json, provenance);
  if (hasLayerGroups(groups))
    bindFromLayerGroups(saved->model, groups, saved->version);
  else
    bindByPath(saved->model, files, openFile);
  return listed(saved, provenance);
}

OpenFile filesBeside(const ModelFile& file) {
  return [&file](const std::string& path) { return file.find(path); };
}

ListedModel readHdf5(const ModelFile& file) {
  const hdf5::Object root = hdf5::Object::rootOf(file.content());
  std::vector<std::string> configs = root.texts("model_config");
  if (configs.size() != 1) invalid("it has ", configs.size(), " configs");
  ListedModel model = readWithWeights(std::move(configs[0]), {}, {root}, filesBeside(file));
  if (file.name().ends_with("keras_model.h5")) addLabelsFromList(model, file.find("labels.txt"));
  return model;
}

ListedModel readArchive(const ModelFile& file) {
  const zip::Archive archive(file.content());
  const SourcePtr config = archive.open(archivedConfig);
  const SourcePtr weights = archive.open(archivedWeights);
  if (!weights && archive.open("model.weights.npz"))
    unsupported("its weights are in NumPy's format; save it again without weights_format");
  if (!config || !weights) invalid("the archive lacks ", config ? archivedWeights : archivedConfig);
  Provenance provenance;
  provenance.learnFromMetadata(archive.open(archivedMetadata));
  return readWithWeights(textOf(config), provenance, {hdf5::Object::rootOf(buffered(weights))},
                         [&](const std::string& path) { return archive.open(path); });
}

// Named after the JSON, or else the only weights in its folder.
std::string weightsBeside(const ModelFile& file) {
  const std::string name = file.name().substr(file.name().rfind('/') + 1);
  const std::string stem = name == archivedConfig ? "model" : name.substr(0, name.rfind('.'));
  for (const char* ending : {".weights.h5", ".weights.json", ".h5", ".hdf5", "_weights.h5"})
    if (file.find(stem + ending)) return stem + ending;
  std::vector<std::string> others = file.list();
  std::erase_if(others,
                [](const std::string& other) { return !hasExtension(other, ".h5") && !hasExtension(other, ".hdf5"); });
  if (others.size() == 1) return others[0];
  throw MissingFiles(text("the model needs its weights beside it, in the file ", stem, ".weights.h5 or ", stem, ".h5"),
                     {file.resolve(stem + ".weights.h5")});
}

std::set<std::string> shardsIn(const SourcePtr& index) {
  const std::shared_ptr<ParsedModel> parsed = withConfig(textOf(index));
  std::set<std::string> shards;
  for (const Json& entry : parsed->json["weight_map"].items) {
    if (entry.kind == Json::String) shards.insert(entry.string());
    for (const Json& shard : entry.items) shards.insert(shard.string());
  }
  if (shards.empty()) invalid("its list of shards is empty");
  return shards;
}

ListedModel readJson(const ModelFile& file) {
  const std::string weights = weightsBeside(file);
  std::vector<hdf5::Object> roots;
  for (const std::string& name : weights.ends_with(".json") ? shardsIn(file.companion(weights)) : std::set{weights})
    roots.push_back(hdf5::Object::rootOf(file.companion(name)));
  Provenance provenance;
  if (file.name().ends_with(archivedConfig)) provenance.learnFromMetadata(file.find(archivedMetadata));
  return readWithWeights(textOf(file.content()), provenance, roots, filesBeside(file));
}

// A damaged file is taken for a model, so that reading it says what is wrong.
bool holdsModel(const ModelFile& file) {
  try {
    if (hdf5::hasSignature(file.head())) return hdf5::Object::rootOf(file.content()).hasAttribute("model_config");
    const zip::Archive archive(file.content());
    const auto has = [&](const char* name) { return std::ranges::contains(archive.names(), name); };
    return has(archivedConfig) && has(archivedMetadata) && (has(archivedWeights) || file.name().ends_with(".keras"));
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return hdf5::hasSignature(file.head()) || file.name().ends_with(".keras");
  }
}

bool isWebModel(std::string_view head) {
  return head.contains("\"modelTopology\"") || head.contains("\"weightsManifest\"") ||
         head.contains("\"layers-model\"");
}

}  // namespace

Recognition recogniseKeras(const ModelFile& file) {
  if (file.isFolder()) return Recognition::No;
  const std::string_view head = file.head();
  const bool isBinary = hdf5::hasSignature(head) || zip::isArchive(*file.content());
  const bool isConfig = isJsonObject(head) && head.contains("\"class_name\"") && head.contains("\"config\"");
  return (isBinary ? holdsModel(file) : isConfig && !isWebModel(head)) ? Recognition::Surely : Recognition::No;
}

ListedModel readKeras(const ModelFile& file, const ImportOptions& /*options*/) {
  if (hdf5::hasSignature(file.head())) return readHdf5(file);
  return zip::isArchive(*file.content()) ? readArchive(file) : readJson(file);
}

Recognition recogniseWebLayers(const ModelFile& file) {
  const std::string_view head = file.head();
  if (!isJsonObject(head) || !isWebModel(head) || head.contains("\"graph-model\"")) return Recognition::No;
  // A long manifest may come before the topology.
  const bool hasLayers = head.contains("\"layers-model\"") || head.contains("\"class_name\"") ||
                         (!head.contains("\"node\"") && textOf(file.content()).contains("\"class_name\""));
  return hasLayers ? Recognition::Surely : Recognition::No;
}

ListedModel readWebLayers(const ModelFile& file, const ImportOptions& /*options*/) {
  const std::shared_ptr<ParsedModel> saved = withConfig(textOf(file.content()));
  const Json& topology = saved->json["modelTopology"];
  const Json& config = topology.find("model_config") ? topology["model_config"] : topology;
  Provenance provenance;
  provenance.learn(topology);
  provenance.learn(config);
  parse(*saved, config, provenance);
  if (const Json* manifest = saved->json.find("weightsManifest"))
    bindByName(saved->model, tensorflow::readWebWeights(file, manifest->raw));
  ListedModel model = listed(saved, provenance);
  addLabelsFromMetadata(model, file.find("metadata.json"));
  return model;
}

}  // namespace ferry::keras
