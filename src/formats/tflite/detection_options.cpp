#include "formats/tflite/detection_options.h"

#include <array>

#include "formats/tflite/flexbuffer.h"

namespace ferry::tflite {
namespace {

template <class Number>
struct Key {
  const char* name;
  Number DetectionPostProcess::* field;
};

constexpr auto counts = std::to_array<Key<int64_t>>({
    {"num_classes", &DetectionPostProcess::classes},
    {"max_detections", &DetectionPostProcess::maxDetections},
    {"max_classes_per_detection", &DetectionPostProcess::classesPerDetection},
    {"detections_per_class", &DetectionPostProcess::detectionsPerClass},
});
constexpr auto thresholds = std::to_array<Key<double>>({
    {"nms_score_threshold", &DetectionPostProcess::scoreThreshold},
    {"nms_iou_threshold", &DetectionPostProcess::overlapThreshold},
});
constexpr std::array scaleKeys{"y_scale", "x_scale", "h_scale", "w_scale"};
constexpr const char* perClassKey = "use_regular_nms";

}  // namespace

void listDetectionOptions(const Source& options, NodeAttributes& attributes) {
  const Flexbuffer buffer(options);
  const flexbuffers::Map map = buffer.root().AsMap();
  for (size_t i = 0; i < map.size(); ++i) {
    const std::string name = map.Keys()[i].AsKey();
    const flexbuffers::Reference value = map.Values()[i];
    if (name.starts_with('_')) continue;  // the converter's own notes
    NodeAttribute& attribute = attributes.add(name);
    if (value.IsBool()) attribute.addFlag(value.AsBool());
    if (value.IsIntOrUint() || value.IsFloat()) attribute.integers = {value.AsInt32()};
    if (value.IsFloat()) attribute.reals = {value.AsFloat()};
  }
}

DetectionPostProcess readDetectionOptions(const NodeContext& n) {
  DetectionPostProcess op{.perClass = n.flag(perClassKey)};
  for (const auto& [name, field] : counts) op.*field = n.integer(name, op.*field);
  for (const auto& [name, field] : thresholds) op.*field = n.real(name, 0);
  for (const char* name : scaleKeys) op.scales.push_back(n.real(name, 0));
  return op;
}

SourcePtr writeDetectionOptions(const DetectionPostProcess& op) {
  flexbuffers::Builder map;
  const size_t start = map.StartMap();
  map.Bool(perClassKey, op.perClass);
  for (const auto& [name, field] : counts) map.Int(name, op.*field);
  for (const auto& [name, field] : thresholds) map.Double(name, op.*field);
  for (size_t i = 0; i < scaleKeys.size(); ++i) map.Double(scaleKeys.at(i), op.scales[i]);
  map.EndMap(start);
  map.Finish();
  const auto bytes = std::as_bytes(std::span(map.GetBuffer()));
  return memorySource(Bytes(bytes.begin(), bytes.end()));
}

}  // namespace ferry::tflite
