#include "formats/pytorch/program.h"

#include <algorithm>

#include "base/error.h"

namespace ferry::pytorch {
namespace {

constexpr int64_t knownSchema = 8;
constexpr int64_t stridedLayout = 7;
constexpr std::string_view weightsFolder = "data/weights/";
constexpr std::string_view constantsFolder = "data/constants/";

Ints numbersIn(const Json& list, bool takesHints) {
  Ints numbers;
  for (const Json& item : list.items) {
    const Json* hint = takesHints ? item.chosen().find("hint") : nullptr;
    const Json* number = (hint ? *hint : item).find("as_int");
    numbers.push_back(number ? number->integer() : -1);
  }
  return numbers;
}

// An entry of the archive is a storage, of which a tensor shows any part in any order.
Constant viewOf(const SourcePtr& storage, const Json& meta, const std::string& name) {
  const DType dtype = dtypeIn(meta);
  const Ints shape = sizesIn(meta);
  const View view{numbersIn(meta["strides"], false), meta["storage_offset"]["as_int"].integer()};
  const auto isNegative = [](int64_t number) { return number < 0; };
  if (view.strides.size() != shape.size() || std::ranges::any_of(joined(shape, view.strides), isNegative) ||
      view.offset < 0)
    invalid("the sizes or strides of ", name, " make no sense");
  const Type checked(dtype, shapeOf(shape));
  if (product(shape) == 0) return Tensor(dtype, shape);

  Dim reach = Dim(view.offset) + 1;  // a Dim saturates
  for (size_t axis = 0; axis < shape.size(); ++axis) reach = reach + Dim(shape[axis] - 1) * view.strides[axis];
  const int64_t bytes = (reach * byteSize(dtype)).value();
  if (static_cast<uint64_t>(bytes) > storage->size())
    invalid(name, " is ", checked, " and has only ", storage->size(),
            " bytes; a model on the meta device has no weights");
  return Constant(dtype, {reach.value()}, rangeOf(storage, 0, bytes)).viewed(shape, view);
}

}  // namespace

bool isHalf(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

DType dtypeIn(const Json& meta) {
  if (meta["layout"].integer() != stridedLayout) return DType::Other;
  switch (meta["dtype"].integer()) {
    case 1: return DType::UInt8;
    case 2: return DType::Int8;
    case 3: return DType::Int16;
    case 4: return DType::Int32;
    case 5: return DType::Int64;
    case 6: return DType::Float16;
    case 7: return DType::Float32;
    case 8: return DType::Float64;
    case 12: return DType::Bool;
    case 13: return DType::BFloat16;
    case 28: return DType::UInt16;
    default: return DType::Other;
  }
}

Ints sizesIn(const Json& meta) { return numbersIn(meta["sizes"], false); }

Ints exampleOf(const Json& meta, std::string_view field) { return numbersIn(meta[field], true); }

Program::Program(const ModelFile& folder, const std::string& name) {
  json_ = load(folder, text("models/", name, ".json"));
  if (const int64_t schema = json_["schema_version"]["major"].integer(); schema != knownSchema)
    unsupported("its schema has version ", schema, ", and we know version ", knownSchema);
  weights_ = load(folder, text(weightsFolder, name, "_weights_config.json"));
  constants_ = load(folder, text(constantsFolder, name, "_constants_config.json"));
  for (const Json& entry : weights_["config"].items) payloads_[entry.key] = {weightsFolder, &entry};
  for (const Json& entry : constants_["config"].items) payloads_[entry.key] = {constantsFolder, &entry};
}

Json Program::load(const ModelFile& folder, const std::string& path) {
  const SourcePtr file = folder.find(path);
  if (!file) invalid("it lacks ", path);
  return Json::parse(texts_.emplace_back(readString(*file, 0, file->size())));
}

const Program::Payload& Program::payloadOf(const Json& name) const {
  const auto found = payloads_.find(name.raw);
  if (found == payloads_.end()) invalid("it lacks the tensor ", name.raw);
  return found->second;
}

Constant Program::weights(const ModelFile& folder, const Json& name) const {
  const Payload& payload = payloadOf(name);
  const Json& entry = *payload.entry;
  if (entry["use_pickle"].flag())
    unsupported(name.string(), " is pickled, as a tensor subclass or a script object is, and we open no pickle");
  if (dtypeIn(entry["tensor_meta"]) == DType::Other)
    unsupported(name.string(), " is a sparse, complex or 8-bit floating-point tensor");
  const SourcePtr storage = folder.find(text(payload.folder, entry["path_name"].string()));
  if (!storage) invalid("it lacks the bytes of ", name.raw);
  return viewOf(storage, entry["tensor_meta"], name.string());
}

bool Program::isTied(const Json& name) const {
  const Payload& own = payloadOf(name);
  return std::ranges::any_of(payloads_, [&](const auto& named) {
    const Payload& other = named.second;
    return &other != &own && other.folder == own.folder &&
           (*other.entry)["path_name"].raw == (*own.entry)["path_name"].raw;
  });
}

}  // namespace ferry::pytorch
