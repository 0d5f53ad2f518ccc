// A Caffe model is a .prototxt with the layers and a .caffemodel with their weights. The user may name either.
#include "formats/format.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"
#include "formats/caffe/net.h"
#include "schema/caffe_fields.h"

namespace ferry {
namespace caffe {
namespace {

constexpr std::string_view textExtension = ".prototxt";
constexpr std::string_view weightsExtension = ".caffemodel";

bool isText(const ModelFile& file) {
  const std::string first = firstTextField(file.head());
  return caffe_fields::NetParameter.find(first) || first == "force_backward";
}

Recognition recognise(const ModelFile& file) {
  if (isText(file)) return hasExtension(file.name(), textExtension) ? Recognition::Surely : Recognition::Perhaps;
  const std::vector<protobuf::WireField> fields = protobuf::leadingFields(file.head());
  if (!fields.empty() && hasExtension(file.name(), weightsExtension)) return Recognition::Surely;
  const auto isLayer = [](const protobuf::WireField& field) {
    return field.number == 100 && field.type == protobuf::WireType::Delimited;
  };
  return std::ranges::any_of(fields, isLayer) ? Recognition::Perhaps : Recognition::No;
}

// The other file of the pair: the one with the same stem, else the deploy prototxt, else the only candidate.
SourcePtr partnerOf(const ModelFile& file, std::string_view extension) {
  const std::string name = file.name().substr(file.name().rfind('/') + 1);
  const std::string twin = text(name.substr(0, name.rfind('.')), extension);
  if (SourcePtr found = file.find(twin)) return found;
  std::vector<std::string> candidates = file.list();
  std::erase_if(candidates,
                [&](const std::string& other) { return !hasExtension(other, extension) || other.contains("solver"); });
  const auto isOther = [](const std::string& other) { return !other.contains("deploy"); };
  if (!std::ranges::all_of(candidates, isOther)) std::erase_if(candidates, isOther);
  if (candidates.size() > 1)
    throw MissingFiles(
        text("any of ", enumerate(candidates), " may belong to ", name, "; give the right one the same name"),
        {file.resolve(twin)});
  if (candidates.empty()) file.want(twin);
  return candidates.empty() ? nullptr : file.companion(candidates[0]);
}

Message netIn(const SourcePtr& bytes) { return {buffered(bytes), caffe_fields::NetParameter}; }

ListedModel read(const ModelFile& file, const ImportOptions& options) {
  const SourcePtr structure = isText(file) ? file.content() : partnerOf(file, textExtension);
  // The weights' file repeats the layers as they were in training.
  if (!structure) {
    ListedModel listed = listNet({netIn(file.content())}, options);
    listed.annotations.warnings.emplace_back(
        "there is no prototxt beside the weights, so the layers and the input's size are those that they were saved "
        "with");
    return listed;
  }
  WireMessage wire = wireFromText(*structure, caffe_fields::NetParameter);
  Net net{netIn(wire.bytes), std::move(wire.unknownFields)};
  if (const SourcePtr weights = isText(file) ? partnerOf(file, weightsExtension) : file.content())
    net.trained = netIn(weights);
  return listNet(net, options);
}

}  // namespace
}  // namespace caffe

std::vector<Format> caffeFormats() {
  return {{.name = "caffe",
           .title = "Caffe",
           .extension = caffe::textExtension,
           .recognise = caffe::recognise,
           .read = caffe::read,
           .readOps = caffe::layerNames}};
}

}  // namespace ferry
