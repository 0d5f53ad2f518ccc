#include "formats/tflite/description.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/zip/records.h"
#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "passes/interface.h"
#include "passes/quantize/pixels.h"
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
  return metadata::CreateTensorMetadataDirect(out, name.c_str(), content, /*process_units=*/nullptr, /*stats=*/{},
                                              &files);
}

// What an app does to pixels before it quantizes them. Nothing, if the model scales them itself.
PixelScale scaleFor(const Value* image, const PixelScale& pixels) {
  const PixelScale scale = holdsPlainPixels(image->element()) ? PixelScale{{0}, {1}} : pixels;
  return scale.forChannels(scale.isUniform() ? 1 : image->dim(3).value());
}

Entry imageEntry(FlatBufferBuilder& out, const std::string& name, const Value* image, const PixelScale& pixels) {
  std::vector<Offset<metadata::ProcessUnit>> steps;
  if (pixels.isGiven()) {
    const PixelScale scale = scaleFor(image, pixels);
    const auto means = out.CreateVectorScalarCast<float>(scale.mean.data(), scale.mean.size());
    const auto deviations = out.CreateVectorScalarCast<float>(scale.deviation.data(), scale.deviation.size());
    const auto normalization = metadata::CreateNormalizationOptions(out, means, deviations);
    steps.push_back(
        metadata::CreateProcessUnit(out, metadata::ProcessUnitOptions::NormalizationOptions, normalization.Union()));
  }
  const auto colours = image->dim(3) == 1 ? metadata::ColorSpaceType::GRAYSCALE : metadata::ColorSpaceType::RGB;
  const auto content = metadata::CreateContent(out, metadata::ContentProperties::ImageProperties,
                                               metadata::CreateImageProperties(out, colours).Union());
  return metadata::CreateTensorMetadataDirect(out, name.c_str(), content, &steps);
}

// Whether raw pixels, stored in this element, are the scaled ones to within a step or two.
bool scalesPixels(const Element& element, const PixelScale& scale) {
  const std::optional<Element> wanted = pixelElement(scale, element.dtype);
  if (!wanted || !element.isPerTensor()) return false;
  const Quantization& own = *element.quantization;
  return std::abs((own.scales[0] / wanted->quantization->scales[0]) - 1) < 0.01 &&
         std::abs(own.zeroPoints[0] - wanted->quantization->zeroPoints[0]) <= 1;
}

// The checks are those of image_tensor_specs.cc and image_preprocessing_graph.cc in MediaPipe's tasks/cc.
std::optional<Message> obstacleToMediaPipe(const Value* image, const PixelScale& pixels) {
  if (image->dim(3) != 3) return "MediaPipe Tasks takes only colour images, and will refuse this grey input";
  if (image->dim(0).valueOr(1) != 1 || !image->dim(1).isStatic() || !image->dim(2).isStatic())
    return message("MediaPipe Tasks takes one image of a fixed size; set that with ", option("inputShapes"));
  if (image->dtype() == DType::UInt8) {
    if (!image->isQuantized() || !pixels.isGiven() || scalesPixels(image->element(), scaleFor(image, pixels)))
      return std::nullopt;
    return message("MediaPipe Tasks gives a uint8 input raw pixels, and this one is scaled for others; convert with ",
                   option("mean"), ", ", option("std"), " and ", option("ioType", "uint8"));
  }
  if (image->dtype() != DType::Float32)
    return message("MediaPipe Tasks refuses an image input of ", image->dtype(), "; it takes ",
                   option("ioType", "uint8"), " or float32");
  if (!pixels.isGiven())
    return message("MediaPipe Tasks and ML Kit refuse a float image input without ", option("mean"), " and ",
                   option("std"));
  if (!pixels.isUniform())
    return message("MediaPipe Tasks takes one mean and deviation for all channels; ", option("normalize"),
                   " moves these into the model");
  return std::nullopt;
}

void warnOfMediaPipe(const Graph& graph, const PixelScale& pixels, std::vector<Message>& warnings) {
  const auto image = std::ranges::find_if(graph.inputs(), isImage);
  const auto isChannelsFirst = [](Value* input) { return imageLayoutOf(input).has_value(); };
  const auto isSigned = [](const Value* output) { return isInteger(output->dtype()) && !isUnsigned(output->dtype()); };
  if (image == graph.inputs().end()) {
    if (std::ranges::any_of(graph.inputs(), isChannelsFirst))
      warnings.push_back(
          message("MediaPipe Tasks and ML Kit take images with their channels last; add ", option("ioLayout", "nhwc")));
  } else if (const std::optional<Message> obstacle = obstacleToMediaPipe(*image, pixels)) {
    warnings.push_back(*obstacle);
  } else if (std::ranges::any_of(graph.outputs(), isSigned)) {
    warnings.push_back(message("MediaPipe Tasks refuses signed integers as scores; it takes ",
                               option("ioType", "uint8"), " or float32"));
  }
}

SourcePtr archiveOf(const std::vector<std::string>& labels) {
  std::string lines;
  for (const std::string& label : labels) lines += label + "\n";
  return memorySource(zip::archiveOf(labelFile, lines));
}

// Changes a finished table without knowing all of its fields. Offsets point forwards, so a new part can be appended,
// and an old offset be pointed at it.
class TableEditor {
 public:
  explicit TableEditor(const Bytes& original) : original_(original), edited_(original) {}

  // `offset` lies in the original, and `part` is finished.
  void repoint(const void* offset, const FlatBufferBuilder& part) {
    constexpr size_t alignment = 16;
    const size_t position = static_cast<const std::byte*>(offset) - original_.data();
    const size_t start = (edited_.size() + alignment - 1) / alignment * alignment;
    const size_t root = start + flatbuffers::ReadScalar<flatbuffers::uoffset_t>(part.GetBufferPointer());
    const auto bytes = std::as_bytes(std::span(part.GetBufferPointer(), part.GetSize()));
    edited_.resize(start);
    edited_.insert(edited_.end(), bytes.begin(), bytes.end());
    flatbuffers::WriteScalar<flatbuffers::uoffset_t>(&edited_[position], root - position);
  }

  void clearStats(const metadata::TensorMetadata& entry) {
    if (!entry.stats()) return;
    FlatBufferBuilder empty;
    empty.Finish(metadata::CreateStats(empty));
    repoint(reinterpret_cast<const flatbuffers::Table&>(entry).GetAddressOf(metadata::TensorMetadata::VT_STATS), empty);
  }

  SourcePtr result() const { return memorySource(edited_); }

 private:
  const Bytes& original_;
  Bytes edited_;
};

const metadata::SubGraphMetadata* firstGraphIn(const Bytes& table) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(table.data()), table.size());
  if (!verifier.VerifyBuffer<metadata::ModelMetadata>("M001")) return nullptr;
  const auto& graphs = itemsOf(flatbuffers::GetRoot<metadata::ModelMetadata>(table.data())->subgraph_metadata());
  return graphs.empty() ? nullptr : graphs.Get(0);
}

// How pixels became the real values of the source's input. Apps store them unscaled in uint8, whatever the entry says.
PixelScale formerScaleOf(const metadata::TensorMetadata& entry, const Element& element) {
  if (element.dtype == DType::UInt8 && element.isPerTensor())
    return {{static_cast<double>(element.quantization->zeroPoints[0])}, {1 / element.quantization->scales[0]}};
  PixelScale scale;
  for (const metadata::ProcessUnit* step : itemsOf(entry.process_units())) {
    const metadata::NormalizationOptions* normalization = step->options_as_NormalizationOptions();
    if (!normalization) continue;
    for (const float mean : itemsOf(normalization->mean())) scale.mean.push_back(mean);
    for (const float deviation : itemsOf(normalization->deviation())) scale.deviation.push_back(deviation);
  }
  return scale;
}

// Dynamic axes have other symbols than when they were declared, so only fixed sizes are compared.
bool hasSameSizes(const Type& a, const Type& b) {
  return a.isRanked() && b.isRanked() && sizesOr(a.shape(), -1) == sizesOr(b.shape(), -1);
}

}  // namespace

SourcePtr reviseDescription(const SourceDescription& source, const Revision& now) {
  const Bytes original = readBytes(*source.table, 0, source.table->size());
  const metadata::SubGraphMetadata* described = firstGraphIn(original);
  if (!described) return nullptr;
  const auto& inputs = itemsOf(described->input_tensor_metadata());
  const auto& outputs = itemsOf(described->output_tensor_metadata());
  if (inputs.size() > source.inputs.size() || outputs.size() > source.outputs.size()) return nullptr;

  TableEditor editor(original);
  std::optional<PixelScale> pixels;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const metadata::TensorMetadata& entry = *inputs.Get(i);
    const Value* input = now.graph.inputs().at(i);
    const bool isRetyped = input->element() != source.inputs[i].element;
    const bool describesImage = entry.content() && entry.content()->content_properties_as_ImageProperties();
    if (describesImage && (isRetyped || now.pixels.isGiven() || !hasSameSizes(input->type(), source.inputs[i]))) {
      if (!input->type().isRanked() || input->rank() != 4) return nullptr;
      pixels = now.pixels.isGiven() ? now.pixels : formerScaleOf(entry, source.inputs[i].element);
      FlatBufferBuilder part;
      part.Finish(imageEntry(part, stringOf(entry.name()), input, *pixels));
      editor.repoint(inputs.data() + i, part);
    } else if (isRetyped) {
      editor.clearStats(entry);
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    if (now.graph.outputs().at(i)->element() != source.outputs[i].element) editor.clearStats(*outputs.Get(i));
  if (pixels) warnOfMediaPipe(now.graph, *pixels, now.warnings);
  return editor.result();
}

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
  warnOfMediaPipe(graph, options.pixels, warnings);

  FlatBufferBuilder out;
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
  for (const std::string& name : signature.inputNames) {
    Value* input = graph.inputs()[inputs.size()];
    inputs.push_back(isImage(input) ? imageEntry(out, name, input, options.pixels) : plainEntry(out, name, false));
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
