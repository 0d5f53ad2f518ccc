#include "formats/tflite/write/description.h"

#include <algorithm>

#include "base/error.h"
#include "base/zip.h"
#include "passes/interface.h"
#include "schema/tflite_metadata_generated.h"

namespace ferry::tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using Entry = Offset<metadata::TensorMetadata>;

constexpr const char* labelFile = "labels.txt";

bool isImage(Value* input) {
  return input->type().isRanked() && input->rank() == 4 && (input->dim(3) == 1 || input->dim(3) == 3) &&
         imageLayoutOf(input) != Layout::ChannelsFirst;
}

Entry plainEntry(FlatBufferBuilder& out, const std::string& name, bool hasLabels) {
  std::vector<Offset<metadata::AssociatedFile>> files;
  if (hasLabels)
    files.push_back(
        metadata::CreateAssociatedFileDirect(out, labelFile, metadata::AssociatedFileType::TENSOR_AXIS_LABELS));
  const auto content = metadata::CreateContent(out, metadata::ContentProperties::FeatureProperties,
                                               metadata::CreateFeatureProperties(out).Union());
  return metadata::CreateTensorMetadataDirect(out, name.c_str(), content, nullptr, &files);
}

Entry imageEntry(FlatBufferBuilder& out, const std::string& name, const Value* image, const PixelScale& pixels,
                 std::vector<Message>& warnings) {
  const int64_t channels = image->dim(3).value();
  std::vector<Offset<metadata::ProcessUnit>> steps;
  if (pixels.isGiven()) {
    PixelScale scale = pixels.forChannels(channels);
    const auto isUniform = [&](const auto& numbers) { return std::ranges::count(numbers, numbers[0]) == channels; };
    if (isUniform(scale.mean) && isUniform(scale.deviation))
      scale = {{scale.mean[0]}, {scale.deviation[0]}};
    else
      warnings.push_back(message("MediaPipe Tasks takes one mean and deviation for all channels; ", option("normalize"),
                                 " moves these "
                                 "into the model"));
    const auto floats = [&](const auto& numbers) {
      return out.CreateVectorScalarCast<float>(numbers.data(), numbers.size());
    };
    const auto means = floats(scale.mean);
    steps.push_back(
        metadata::CreateProcessUnit(out, metadata::ProcessUnitOptions::NormalizationOptions,
                                    metadata::CreateNormalizationOptions(out, means, floats(scale.deviation)).Union()));
  } else if (isFloat(image->dtype())) {
    warnings.push_back(message("MediaPipe Tasks and ML Kit refuse a float image input without ", option("mean"),
                               " and ", option("std")));
  }
  const auto colours = channels == 3 ? metadata::ColorSpaceType::RGB : metadata::ColorSpaceType::GRAYSCALE;
  const auto content = metadata::CreateContent(out, metadata::ContentProperties::ImageProperties,
                                               metadata::CreateImageProperties(out, colours).Union());
  return metadata::CreateTensorMetadataDirect(out, name.c_str(), content, &steps);
}

SourcePtr archiveOf(const std::vector<std::string>& labels) {
  std::string lines;
  for (const std::string& label : labels) lines += label + "\n";
  return memorySource(zip::archiveOf(labelFile, lines));
}

}  // namespace

std::optional<Description> describeEnds(const Signature& signature, const WriteOptions& options,
                                        std::vector<Message>& warnings) {
  const Graph& graph = *signature.graph;
  const std::vector<std::string>& labels = options.labels;
  const bool hasImage = std::ranges::any_of(graph.inputs(), isImage);
  if (labels.empty() && !(hasImage && options.pixels.isGiven())) return std::nullopt;
  const auto takesLabels = [&](const Value* output) {
    return !labels.empty() && output->rank() > 0 && output->dim(-1) == std::ssize(labels);
  };
  if (!labels.empty() && std::ranges::none_of(graph.outputs(), takesLabels))
    badUsage(option("labels"), " has ", labels.size(), " lines, and no output has a last axis of that size");
  if (!hasImage && std::ranges::any_of(graph.inputs(), [](Value* input) { return imageLayoutOf(input).has_value(); }))
    warnings.push_back(
        message("MediaPipe Tasks and ML Kit take images with their channels last; add ", option("ioLayout", "nhwc")));

  FlatBufferBuilder out;
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
  for (const std::string& name : signature.inputNames) {
    Value* input = graph.inputs()[inputs.size()];
    inputs.push_back(isImage(input) ? imageEntry(out, name, input, options.pixels, warnings)
                                    : plainEntry(out, name, false));
  }
  for (const std::string& name : signature.outputNames)
    outputs.push_back(plainEntry(out, name, takesLabels(graph.outputs()[outputs.size()])));
  const std::vector graphs{metadata::CreateSubGraphMetadataDirect(out, &inputs, &outputs)};
  out.Finish(metadata::CreateModelMetadataDirect(out, nullptr, &graphs, "1.0.0"), "M001");
  return Description{
      memorySource(std::string_view(reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize())),
      labels.empty() ? nullptr : archiveOf(labels)};
}

}  // namespace ferry::tflite
