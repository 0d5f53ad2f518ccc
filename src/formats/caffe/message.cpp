#include "formats/caffe/message.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/plan.h"

namespace ferry::caffe {

using protobuf::WireField;

Message::Message(SourcePtr file, TextSchema schema, uint64_t begin, uint64_t end)
    : file_(std::move(file)), schema_(schema) {
  protobuf::WireReader reader(*file_, begin, end);
  while (const std::optional<WireField> field = reader.next()) fields_.push_back(*field);
}

std::vector<WireField> Message::occurrences(std::string_view name) const {
  std::vector<WireField> found;
  if (const TextField* known = schema_.find(name))
    for (const WireField& field : fields_)
      if (std::cmp_equal(field.number, known->number)) found.push_back(field);
  return found;
}

SourcePtr Message::payload(std::string_view name) const {
  const std::vector<WireField> parts = occurrences(name);
  if (parts.size() == 1) return rangeOf(file_, parts[0].begin, parts[0].end - parts[0].begin);
  const auto joined = std::make_shared<Plan>();
  for (const WireField& part : parts) joined->append(readBytes(*file_, part.begin, part.end - part.begin));
  return joined;
}

// Packed or not, the contents are varints in a row.
Ints Message::ints(std::string_view name) const {
  const SourcePtr varints = payload(name);
  const std::string bytes = readString(*varints, 0, varints->size());
  Ints values;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::optional<uint64_t> value = protobuf::takeVarint(rest);
    if (!value) invalid("the field ", name, " is damaged");
    values.push_back(static_cast<int64_t>(*value));
    if (std::abs(values.back() / 2) > INT32_MAX / 2) invalid("the field ", name, " is out of range");
  }
  return values;
}

std::vector<double> Message::reals(std::string_view name) const {
  const SourcePtr floats = payload(name);
  return Constant(DType::Float32, {static_cast<int64_t>(floats->size() / sizeof(float))}, floats).reals();
}

std::vector<std::string> Message::texts(std::string_view name) const {
  std::vector<std::string> values;
  if (const TextField* known = schema_.find(name); known && known->kind == TextField::Enum) {
    for (const int64_t number : ints(name)) {
      const TextField* value = schema_.typeOf(*known).find(number);
      values.push_back(value ? std::string(value->name) : ferry::text(number));
    }
    return values;
  }
  for (const WireField& field : occurrences(name))
    values.push_back(readString(*file_, field.begin, field.end - field.begin));
  return values;
}

std::vector<Message> Message::children(std::string_view name) const {
  std::vector<Message> messages;
  for (const WireField& field : occurrences(name))
    messages.push_back({file_, schema_.typeOf(*schema_.find(name)), field.begin, field.end});
  return messages;
}

int64_t Message::integer(std::string_view name, int64_t fallback) const {
  const Ints values = ints(name);
  return values.empty() ? fallback : values.back();
}

std::string Message::text(std::string_view name, std::string_view fallback) const {
  const std::vector<std::string> values = texts(name);
  return values.empty() ? std::string(fallback) : values.back();
}

Message Message::child(std::string_view name) const {
  const std::vector<Message> messages = children(name);
  return messages.empty() ? Message(file_, schema_, 0, 0) : messages.back();
}

std::vector<const TextField*> Message::presentFields() const {
  std::vector<const TextField*> present;
  for (const WireField& field : fields_)
    if (const TextField* known = schema_.find(field.number); known && std::ranges::count(present, known) == 0)
      present.push_back(known);
  return present;
}

void Message::addFields(NodeAttributes& attributes, const std::string& prefix) const {
  addUnknownFields(attributes, prefix);
  for (const TextField* field : presentFields()) {
    const std::string name = ferry::text(prefix, field->name);
    if (field->kind == TextField::Message) {
      child(field->name).addFields(attributes, name + ".");
      continue;
    }
    NodeAttribute& attribute = attributes.add(name);
    attribute.isList = field->isRepeated;
    if (field->kind == TextField::Enum)
      attribute.texts = {text(field->name)};
    else if (field->kind == TextField::Float)
      attribute.reals = reals(field->name);
    else
      attribute.integers = field->isRepeated ? ints(field->name) : Ints{integer(field->name)};
    if (!field->isRepeated && attribute.reals.size() > 1) attribute.reals = {attribute.reals.back()};
  }
}

void Message::addUnknownFields(NodeAttributes& attributes, const std::string& prefix) const {
  std::set<int64_t> numbers;
  for (const WireField& field : fields_)
    if (!schema_.find(field.number)) numbers.insert(field.number);
  for (const int64_t number : numbers) attributes.add(ferry::text(prefix, "#", number));
}

}  // namespace ferry::caffe
