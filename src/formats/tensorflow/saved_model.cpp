#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/words.h"
#include "formats/encodings/protobuf/wire.h"
#include "formats/encodings/text_proto/reader.h"
#include "formats/tensorflow/checkpoint.h"
#include "formats/tensorflow/checkpoint_keys.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/readers.h"
#include "formats/tensorflow/signature.h"

namespace ferry::tensorflow {
namespace {

bool isText(const ModelFile& file) {
  if (file.isFolder()) return file.find("saved_model.pb") == nullptr;
  return hasWord("saved_model_schema_version meta_graphs", firstTextField(file.head()));
}

SourcePtr contentOf(const ModelFile& file) {
  return file.isFolder() ? file.find(isText(file) ? "saved_model.pbtxt" : "saved_model.pb") : file.content();
}

const tf::MetaGraphDef& servingGraph(const tf::SavedModel& saved) {
  if (saved.meta_graphs().empty()) invalid("it holds no graph");
  const auto unsuitability = [](const tf::MetaGraphDef& graph) {
    const auto& tags = graph.meta_info_def().tags();
    return std::pair(std::ranges::count(tags, "serve") == 0, tags.size());
  };
  return *std::ranges::min_element(saved.meta_graphs(), {}, unsuitability);
}

class Reader {
 public:
  Reader(const ModelFile& file, const ImportOptions& options)
      : options_(options),
        messages_(std::make_shared<const Messages>(contentOf(file), Messages::Kind::Saved, isText(file))),
        graph_(servingGraph(messages_->saved)),
        keys_(checkpointKeys(messages_, graph_)) {
    if (!keys_.empty()) checkpoint_.emplace(file, "variables/variables");
  }

  ListedModel read() const {
    std::map<std::string, const tf::SignatureDef*> signatures;
    for (const tf::SignatureEntry& entry : graph_.signature_def())
      if (!entry.key().starts_with("__saved_model_")) signatures[entry.key()] = &entry.value();
    if (signatures.empty() && options_.outputs.empty() && graph_.graph_def().library().function_size() > 0)
      unsupported(
          "it was saved without a signature; export it again with one, as in model.export() or "
          "tf.saved_model.save(model, path, signatures=...)");
    if (signatures.empty()) signatures[""] = &tf::SignatureDef::default_instance();

    ListedModel model;
    std::string writer;
    for (const auto& [key, signature] : signatures) {
      if (signatures.contains(options_.signature) && key != options_.signature) continue;
      if (add(model, key, *signature)) writer = key;
    }
    if (!writer.empty() && model.signatures.size() > 1) keepDefault(model, writer);
    return model;
  }

 private:
  bool add(ListedModel& model, const std::string& key, const tf::SignatureDef& signature) const {
    const auto program = std::make_shared<Program>(messages_, graph_.graph_def());
    for (const auto& [name, checkpointKey] : keys_)
      if (const std::optional<Port> variable = program->find(name)) restore(*variable->step, checkpointKey);
    Ends ends = endsOf(signature, *program, options_);
    ends.key = key;
    return addSignature(model, program, ends, options_);
  }

  void restore(Step& variable, const std::string& key) const {
    try {
      variable.weights = checkpoint_->get(key);
    } catch (const Error& error) {
      if (!error.blamesModel()) throw;
      variable.problem = error.message;
    }
  }

  // One signature's writes would not reach the others, so they cannot be converted together.
  static void keepDefault(ListedModel& model, const std::string& writer) {
    const auto chosen = std::ranges::find(model.signatures, "serving_default", &Listing::name);
    const std::string reason = text("the signature ", writer, " changes variables that others may read");
    if (chosen == model.signatures.end()) badUsage(reason, "; choose one with ", option("signature"));
    model.signatures = {*chosen};
    model.annotations.warnings.push_back(text(reason, ", so only serving_default is converted"));
  }

  const ImportOptions& options_;
  std::shared_ptr<const Messages> messages_;
  const tf::MetaGraphDef& graph_;
  std::map<std::string, std::string> keys_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace

// A schema version of 1, and then nothing but graphs.
Recognition recogniseSavedModel(const ModelFile& file) {
  if (file.isFolder()) return contentOf(file) ? Recognition::Surely : Recognition::No;
  if (isText(file) || file.name().ends_with("saved_model.pb")) return Recognition::Perhaps;
  const std::vector<protobuf::WireField> fields = protobuf::leadingFields(file.head());
  const bool holdsGraphs = fields.size() == 2 && fields[1].number == 2 && fields[1].end - fields[1].begin > 64;
  return file.head().starts_with("\x08\x01") && holdsGraphs ? Recognition::Perhaps : Recognition::No;
}

ListedModel readSavedModel(const ModelFile& file, const ImportOptions& options) { return Reader(file, options).read(); }

}  // namespace ferry::tensorflow
