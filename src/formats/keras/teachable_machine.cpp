#include "formats/keras/teachable_machine.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"
#include "formats/encodings/json/json.h"

namespace ferry::keras {
namespace {

// The size of the last weight of the layer that gives the one output, which is a Dense.
std::optional<int64_t> classCountOf(const Listing& listing) {
  if (listing.outputs.size() != 1 || listing.nodes.empty() || listing.nodes.back().op != "Dense") return std::nullopt;
  const std::vector<TensorId>& inputs = listing.nodes.back().inputs;
  if (inputs.empty() || inputs.back() == absent) return std::nullopt;
  const std::optional<Constant>& weight = listing.tensors[inputs.back()].constant;
  return weight && !weight->shape().empty() ? std::optional(weight->shape().back()) : std::nullopt;
}

void addLabels(ListedModel& model, std::vector<std::string> labels, bool takesImages) {
  Annotations& annotations = model.annotations;
  if (classCountOf(*model.signatures[0]) != std::ssize(labels)) {
    annotations.warnings.emplace_back(text("the ", labels.size(), " labels beside the model do not fit its output"));
    return;
  }
  for (std::string& label : labels) std::ranges::replace(label, '\n', ' ');
  annotations.labels = std::move(labels);
  // Its image models take pixels from -1 to 1.
  if (takesImages) annotations.pixels = {{127.5}, {127.5}};
}

}  // namespace

void addLabelsFromList(ListedModel& model, const SourcePtr& file) {
  if (!file) return;
  std::string content = readString(*file, 0, file->size());
  std::erase(content, '\r');
  std::vector<std::string> labels;
  for (const std::string& line : splitAt('\n', content)) {
    const std::string number = text(labels.size(), " ");
    if (line.starts_with(number))
      labels.push_back(line.substr(number.size()));
    else if (!line.empty())
      return;
  }
  if (!labels.empty()) addLabels(model, labels, true);
}

void addLabelsFromMetadata(ListedModel& model, const SourcePtr& file) {
  const std::string content = file ? readString(*file, 0, file->size()) : "";
  if (!content.contains("\"tmVersion\"") && !content.contains("\"wordLabels\"")) return;
  const json::Json metadata = json::Json::parse(content);
  const json::Json* words = metadata.find("wordLabels");
  std::vector<std::string> labels;
  for (const json::Json& label : (words ? *words : metadata["labels"]).items) labels.push_back(label.string());
  addLabels(model, labels, !words && !content.contains("@teachablemachine/pose"));
}

}  // namespace ferry::keras
