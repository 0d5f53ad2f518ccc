#include "formats/onnx/metadata.h"

#include <google/protobuf/stubs/common.h>

#include <algorithm>
#include <cstdlib>

#include "passes/interface.h"

namespace ferry::onnx {
namespace {

constexpr std::string_view docString = "onnx.doc_string";
constexpr std::string_view domain = "onnx.domain";
constexpr std::string_view modelVersion = "onnx.model_version";
constexpr std::string_view graphDocString = "onnx.graph.doc_string";
constexpr std::string_view graphPrefix = "onnx.graph.metadata_props.";

std::string textOf(const Metadata& entry) { return readString(*entry.content, 0, entry.content->size()); }

// Ultralytics records the image input's batch, and its height and width. For a dynamic axis they are defaults.
SourcePtr revisedBatch(const Revision& now, SourcePtr before) {
  const Values& inputs = now.graph.inputs();
  if (inputs.empty() || !imageLayoutOf(inputs[0])) return nullptr;
  return inputs[0]->dim(0).isStatic() ? memorySource(text(inputs[0]->dim(0))) : std::move(before);
}

SourcePtr revisedImageSize(const Revision& now, SourcePtr before) {
  const Values& inputs = now.graph.inputs();
  const std::optional<Layout> layout = inputs.empty() ? std::nullopt : imageLayoutOf(inputs[0]);
  if (!layout) return nullptr;
  const Shape sizes = spatialSizes(*layout, inputs[0]->shape());
  if (isStatic(sizes)) return memorySource(text("[", sizes[0], ", ", sizes[1], "]"));
  return sizes[0].isStatic() || sizes[1].isStatic() ? nullptr : std::move(before);
}

// Marks the keys that ONNX itself and the common exporters use to describe a model's inputs and outputs.
Metadata entryOf(std::string name, const StringStringEntryProto& property, bool isFromUltralytics) {
  using enum EndChange;
  const std::string& key = property.key();
  const SourcePtr content = memorySource(property.value());
  Metadata entry{.name = std::move(name), .content = content};
  if (key.starts_with("Image.")) entry.voidedBy = {Meaning, Layout, Values};
  if (key.starts_with("pkg.torch.export.")) entry.voidedBy = {Meaning, Names, Sizes, Layout, Values};
  if (isFromUltralytics && key == "imgsz")
    entry.revise = [content](const Revision& now) { return revisedImageSize(now, content); };
  if (isFromUltralytics && key == "batch")
    entry.revise = [content](const Revision& now) { return revisedBatch(now, content); };
  return entry;
}

void setProperty(StringStringEntryProto& property, std::string key, std::string value) {
  property.set_key(std::move(key));
  property.set_value(std::move(value));
}

}  // namespace

std::vector<Metadata> readMetadata(const ModelProto& model) {
  const bool isFromUltralytics = std::ranges::contains(model.metadata_props(), "imgsz", &StringStringEntryProto::key);
  std::vector<Metadata> entries;
  for (const StringStringEntryProto& property : model.metadata_props())
    entries.push_back(entryOf(property.key(), property, isFromUltralytics));
  for (const StringStringEntryProto& property : model.graph().metadata_props())
    entries.push_back(entryOf(text(graphPrefix, property.key()), property, /*isFromUltralytics=*/false));

  const auto addField = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) entries.push_back({.name = std::string(name), .content = memorySource(value)});
  };
  addField(docString, model.doc_string());
  addField(graphDocString, model.graph().doc_string());
  addField(domain, model.domain());
  if (model.model_version() != 0) addField(modelVersion, text(model.model_version()));
  return entries;
}

bool isText(const Metadata& entry) {
  const std::string both = entry.name + "=" + textOf(entry);
  return !both.contains('\0') && google::protobuf::internal::IsStructurallyValidUTF8(both);
}

void writeMetadata(const std::vector<Metadata>& entries, ModelProto& model) {
  GraphProto& graph = *model.mutable_graph();
  for (const Metadata& entry : entries) {
    const std::string value = textOf(entry);
    const int64_t number = std::strtoll(value.c_str(), nullptr, 10);
    if (entry.name == docString)
      model.set_doc_string(value);
    else if (entry.name == graphDocString)
      graph.set_doc_string(value);
    else if (entry.name == domain)
      model.set_domain(value);
    else if (entry.name == modelVersion && text(number) == value)
      model.set_model_version(number);
    else if (entry.name.starts_with(graphPrefix))
      setProperty(*graph.add_metadata_props(), entry.name.substr(graphPrefix.size()), value);
    else
      setProperty(*model.add_metadata_props(), entry.name, value);
  }
}

}  // namespace ferry::onnx
