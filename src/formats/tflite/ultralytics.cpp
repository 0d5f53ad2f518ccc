#include "formats/tflite/ultralytics.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/words.h"
#include "base/zip/records.h"
#include "formats/encodings/json/json.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/packed_files.h"
#include "formats/tflite/python_literal.h"
#include "ops/formulas/expr.h"
#include "passes/interface.h"

namespace ferry::tflite {
namespace {

constexpr const char* packedName = "metadata.json";
constexpr int64_t boxSize = 4;

// The members of metadata.json, each as JSON.
using Members = std::map<std::string, std::string>;

struct Size {
  double height;
  double width;
};

bool hasPackedMetadata(const Annotations& annotations) {
  const auto packed = std::ranges::find(annotations.metadata, packedFilesName, &Metadata::name);
  return packed != annotations.metadata.end() && holdsFile(*packed->content, packedName);
}

// ONNX holds only text, so the exporter has written the other values as Python prints them.
Members membersOf(const Annotations& annotations) {
  Members members;
  for (const Metadata& entry : annotations.metadata) {
    const std::string content = readString(*entry.content, 0, entry.content->size());
    const bool isLiteral = hasWord("args batch channels end2end imgsz kpt_names kpt_shape names stride", entry.name);
    try {
      members[entry.name] = isLiteral ? pythonLiteralAsJson(content) : jsonString(content);
    } catch (const Error& error) {
      unsupported("we cannot read its metadata ", entry.name, ": ", error.message);
    }
  }
  return members;
}

SourcePtr archiveOf(const Members& members) {
  std::string json;
  for (const auto& [name, value] : members)
    json += text(json.empty() ? "{\n  " : ",\n  ", jsonString(name), ": ", value);
  return memorySource(zip::archiveOf(packedName, json + "\n}\n"));
}

// The predictor does not resize the input, and takes the sizes from the metadata.
void recordSizes(Members& members, const Ints& image) {
  members["batch"] = text(image[0]);
  members["channels"] = text(image[1]);
  members["imgsz"] = text("[", image[2], ", ", image[3], "]");
  constexpr std::string_view dynamic = R"("dynamic": true)";
  if (const auto args = members.find("args"); args != members.end() && args->second.contains(dynamic))
    args->second.replace(args->second.find(dynamic), dynamic.size(), R"("dynamic": false)");
}

Ints sizesOfImage(const Graph& graph) {
  const Value* image = graph.inputs().size() == 1 ? graph.inputs()[0] : nullptr;
  if (!image || image->element() != DType::Float32 || !image->type().isRanked() || image->rank() != 4)
    unsupported("Ultralytics' predictor needs one float32 image input; export the model without half=True");
  WayOut dims = option("dims");
  for (const Dim& dim : image->shape())
    if (!dim.isStatic()) dims.values.push_back(dim.name());
  if (!dims.values.empty())
    unsupported("Ultralytics' predictor needs fixed sizes; give ", dims, " or ", option("inputShapes"));
  return fixedSizes(image->shape());
}

bool says(const Members& members, const char* name, std::string_view words) {
  return members.contains(name) && members.at(name).contains(words);
}

// A keypoint has an x, a y and perhaps a score.
int64_t keypointSizeOf(const Members& members) {
  if (says(members, "kpt_shape", ", 2]")) return 2;
  if (says(members, "kpt_shape", ", 3]")) return 3;
  unsupported("its metadata lacks a kpt_shape with 2 or 3 numbers for each keypoint");
}

// What the predictor multiplies each of `count` features by. `scores` of them lie between the box and any keypoints.
std::vector<double> factorsOf(int64_t count, int64_t scores, const Members& members, Size size) {
  const bool hasKeypoints = says(members, "task", "pose");
  std::vector<double> factors;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t pastScores = i - boxSize - scores;
    int64_t coordinate = i < boxSize ? i % 2 : -1;
    if (hasKeypoints && pastScores >= 0) coordinate = pastScores % keypointSizeOf(members);
    factors.push_back(coordinate == 0 ? size.width : coordinate == 1 ? size.height : 1);
  }
  return factors;
}

// The parts of a Concat are scaled before they are joined, so that pixels and scores never share a quantized tensor.
Value* dividedBy(Builder& b, Value* features, int64_t axis, const std::vector<double>& factors) {
  if (std::ranges::count(factors, 1) == std::ssize(factors)) return features;
  if (features->producer()) b.origin = features->producer()->origin;
  const auto* joining = features->producedBy<Concat>();
  if (!joining || joining->axis != axis) {
    const Expr divisors(b, b.constant(Tensor::ofReals(DType::Float32, {std::ssize(factors)}, factors)));
    return Expr(b, features) * (1 / divisors.alongAxis(axis, features->rank()));
  }
  Values parts;
  auto first = factors.begin();
  for (Value* part : features->producer()->inputs()) {
    const auto last = first + static_cast<ptrdiff_t>(part->dim(axis).value());
    parts.push_back(dividedBy(b, part, axis, {first, last}));
    first = last;
  }
  b.origin = features->producer()->origin;
  return concat(b, parts, axis);
}

// Raw predictions are [batch, box + classes + more, anchors].
// Final ones are [batch, count, box + score + class + more].
void normalizePredictions(Graph& graph, size_t slot, const Members& members, Size size) {
  const bool areFinal = says(members, "end2end", "true") || says(members, "args", R"("nms": true)");
  if (!areFinal && says(members, "head", "RTDETRDecoder")) return;  // its boxes already run from 0 to 1
  Value* predictions = graph.outputs()[slot];
  if (predictions->element() != DType::Float32) unsupported("Ultralytics' predictor needs float32 predictions");
  const int64_t axis = areFinal ? 2 : 1;
  const int64_t scores = areFinal ? 2 : std::ssize(json::Json::parse(members.at("names")).items);
  const std::vector<double> factors = factorsOf(predictions->dim(axis).value(), scores, members, size);
  Builder b(graph);
  graph.setOperand({nullptr, slot}, dividedBy(b, predictions, axis, factors));
}

}  // namespace

bool isUltralyticsExport(const Annotations& annotations) {
  const auto has = [&](const std::string& name) {
    return std::ranges::contains(annotations.metadata, name, &Metadata::name);
  };
  return std::ranges::all_of(splitAt(' ', "imgsz names stride task"), has);
}

void adaptToUltralytics(Model& model) {
  Annotations& annotations = model.annotations;
  if (annotations.endChanges.contains(EndChange::Meaning))
    unsupported("Ultralytics' predictor needs the whole model; leave out the cuts, or ", option("target"));
  if (hasPackedMetadata(annotations) && !annotations.endChanges.contains(EndChange::Sizes)) return;
  if (!isUltralyticsExport(annotations))
    unsupported(option("target", "ultralytics"), " needs the ONNX file that Ultralytics exports, with its metadata");
  Members members = membersOf(annotations);
  if (!hasWord(R"("classify" "detect" "obb" "pose" "segment")", members["task"]))
    unsupported("we do not know what Ultralytics' predictor expects for the task ", members["task"]);

  Graph& graph = *model.signatures[0].graph;
  const Ints image = sizesOfImage(graph);
  const Size size{static_cast<double>(image[2]), static_cast<double>(image[3])};
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    const int64_t rank = graph.outputs()[slot]->rank();
    if (rank == 3) normalizePredictions(graph, slot, members, size);
    if (rank == 4) setOutputLayout(graph, slot, Layout::ChannelsLast);
  }
  setInputLayout(graph, 0, Layout::ChannelsLast);

  recordSizes(members, image);
  annotations.metadata = {
      {.name = std::string(packedFilesName), .content = archiveOf(members), .voidedBy = {EndChange::Meaning}}};
}

}  // namespace ferry::tflite
