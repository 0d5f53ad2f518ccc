#include "formats/encodings/hdf5/hdf5.h"

#include "base/words.h"
#include "formats/encodings/hdf5/reader.h"

namespace ferry::hdf5 {
namespace {

struct Datatype {
  enum Class : uint8_t { Integer = 0, Float = 1, String = 3, Opaque = 5, VariableLength = 9 };

  explicit Datatype(Cursor message)
      : kind(static_cast<Class>(message.number(1) & 0xF)), flags(message.number(3)), size(message.number(4)) {}

  Class kind;
  uint64_t flags;
  uint64_t size;
};

Ints shapeIn(Cursor dataspace) {
  const uint64_t version = dataspace.number(1);
  if (version != 1) refuseFeature(text("a dataspace of version ", version));
  Ints shape(dataspace.number(1));
  if (std::ssize(shape) > maximumRank) invalid("an HDF5 dataspace has ", shape.size(), " axes");
  dataspace.take(6);
  for (int64_t& size : shape) {
    size = static_cast<int64_t>(dataspace.number(8));
    if (size < 0 || size > INT32_MAX) invalid("an HDF5 dataspace has the size ", size);
  }
  return shape;
}

// Views into its message.
struct Attribute {
  std::string_view datatype;
  std::string_view dataspace;
  std::string_view data;
};

std::optional<Attribute> findAttribute(const Header& header, std::string_view wanted) {
  for (auto [entry, end] = header.equal_range(MessageType::Attribute); entry != end; ++entry) {
    Cursor message(entry->second);
    if (const uint64_t version = message.number(1); version != 1)
      refuseFeature(text("an attribute of version ", version));
    message.take(1);
    const uint64_t nameSize = message.number(2);
    const uint64_t datatypeSize = message.number(2);
    const uint64_t dataspaceSize = message.number(2);
    const std::string_view name = message.takePadded(nameSize);
    if (name.substr(0, name.find('\0')) == wanted)
      return Attribute{message.takePadded(datatypeSize), message.takePadded(dataspaceSize), message.rest()};
  }
  return std::nullopt;
}

Cursor required(const Header& header, MessageType type) {
  const auto found = header.find(type);
  if (found == header.end()) invalid("an HDF5 object is not the dataset that it should be");
  return Cursor(found->second);
}

DType numberType(const Datatype& type) {
  constexpr uint64_t isBigEndian = 1;
  constexpr uint64_t isSigned = 8;
  if (type.kind != Datatype::Integer && type.kind != Datatype::Float) refuseFeature("weights that are not numbers");
  if ((type.flags & isBigEndian) != 0) refuseFeature("big-endian numbers");
  const char* family = type.kind == Datatype::Float ? "float" : (type.flags & isSigned) != 0 ? "int" : "uint";
  const std::optional<DType> dtype = dtypeNamed(text(family, type.size * 8));
  if (!dtype) refuseFeature(text("numbers of ", type.size, " bytes"));
  return *dtype;
}

}  // namespace

bool hasSignature(std::string_view head) { return head.starts_with("\x89HDF\r\n\x1A\n"); }

Object Object::rootOf(SourcePtr file) {
  if (!hasSignature(readString(*file, 0, 8))) invalid("its weights are not in an HDF5 file");
  const auto reader = std::make_shared<Reader>(std::move(file));
  return {reader, reader->rootAddress()};
}

bool Object::isGroup() const { return reader_->header(address_).contains(MessageType::SymbolTable); }

std::vector<std::string> Object::memberNames() const {
  std::vector<std::string> names;
  for (const auto& [name, address] : reader_->members(address_)) names.push_back(name);
  return names;
}

std::optional<Object> Object::find(std::string_view path) const {
  uint64_t address = address_;
  for (const std::string& part : splitAt('/', path)) {
    if (part.empty()) continue;
    const Members& members = reader_->members(address);
    const auto found = members.find(part);
    if (found == members.end()) return std::nullopt;
    address = found->second;
  }
  return Object(reader_, address);
}

bool Object::hasAttribute(std::string_view name) const {
  return findAttribute(reader_->header(address_), name).has_value();
}

std::vector<std::string> Object::texts(std::string_view name) const {
  const std::optional<Attribute> attribute = findAttribute(reader_->header(address_), name);
  const int64_t count = attribute ? product(shapeIn(Cursor(attribute->dataspace))) : 0;
  if (count == 0) return {};
  const Datatype type{Cursor(attribute->datatype)};
  if (type.size == 0 || (type.kind != Datatype::String && type.kind != Datatype::VariableLength))
    invalid("its attribute ", name, " is not text");

  std::vector<std::string> texts;
  for (Cursor data(attribute->data); std::ssize(texts) < count;) {
    Cursor element(data.take(type.size));
    if (type.kind == Datatype::String) {
      texts.emplace_back(element.rest().substr(0, element.rest().find('\0')));
    } else {
      const uint64_t length = element.number(4);
      const uint64_t collection = element.number(8);
      texts.push_back(length == 0 ? "" : reader_->heapObject(collection, element.number(4)));
    }
  }
  return texts;
}

Constant Object::constant() const {
  constexpr uint64_t contiguous = 1;
  const Header& header = reader_->header(address_);
  if (header.contains(MessageType::Filters)) refuseFeature("compressed or filtered data");
  if (header.contains(MessageType::ExternalFiles)) refuseFeature("data in other files");
  Cursor layout = required(header, MessageType::Layout);
  if (const uint64_t version = layout.number(1); version != 3) refuseFeature(text("a layout of version ", version));
  if (layout.number(1) != contiguous) refuseFeature("chunked or compact data");

  // HDF5 has no bfloat16, so Keras stores opaque elements and names their type in an attribute.
  const Datatype type(required(header, MessageType::Datatype));
  const bool isBFloat16 = type.kind == Datatype::Opaque && texts("dtype") == std::vector<std::string>{"bfloat16"};
  const uint64_t address = layout.number(8);
  const uint64_t size = layout.number(8);
  return {isBFloat16 ? DType::BFloat16 : numberType(type), shapeIn(required(header, MessageType::Dataspace)),
          rangeOf(reader_->file(), size == 0 ? 0 : address, size)};
}

}  // namespace ferry::hdf5
