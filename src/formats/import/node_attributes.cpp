#include "formats/import/node_attributes.h"

#include "base/error.h"
#include "base/words.h"

namespace ferry {
namespace {

// Empty for a field whose type we do not know.
std::string valueOf(const NodeAttribute& attribute) {
  const std::string list = !attribute.texts.empty()   ? text(attribute.texts)
                           : !attribute.reals.empty() ? text(attribute.reals)
                                                      : text(attribute.integers);
  return attribute.isList ? list : list.substr(1, list.size() - 2);
}

std::string mentionOf(const NodeAttribute& attribute) {
  constexpr size_t longestValue = 40;
  const std::string value = valueOf(attribute);
  return value.empty() || value.size() > longestValue ? attribute.name : text(attribute.name, "=", value);
}

}  // namespace

void NodeAttribute::addFlag(bool value) {
  integers.push_back(value ? 1 : 0);
  texts.emplace_back(value ? "true" : "false");
}

NodeAttribute& NodeAttributes::add(std::string name) {
  return entries_.emplace_back(NodeAttribute{.name = std::move(name)}).attribute;
}

const NodeAttributes::Entry* NodeAttributes::find(std::string_view name) const {
  for (const Entry& entry : entries_)
    if (entry.attribute.name == name) return &entry;
  return nullptr;
}

bool NodeAttributes::isSet(std::string_view name) const {
  const Entry* entry = find(name);
  return entry && entry->attribute.isSet;
}

const NodeAttribute* NodeAttributes::read(std::string_view name) const {
  const Entry* entry = find(name);
  if (!entry) return nullptr;
  entry->isRead = true;
  return &entry->attribute;
}

void NodeAttributes::excuse(std::string_view names) const {
  for (const Entry& entry : entries_) {
    const std::string_view name = entry.attribute.name;
    if (hasWord(names, name) || hasWord(names, name.substr(0, name.find('.')))) entry.isRead = true;
  }
}

void NodeAttributes::excuse(std::string_view op, std::span<const HarmlessAttributes> table) const {
  if (entries_.empty()) return;
  for (const HarmlessAttributes& row : table)
    if (row.ops.empty() || hasWord(row.ops, op)) excuse(row.names);
}

void NodeAttributes::excuseAll() const {
  for (const Entry& entry : entries_) entry.isRead = true;
}

void NodeAttributes::refuseUnread() const {
  std::vector<std::string> unread;
  for (const Entry& entry : entries_)
    if (entry.attribute.isSet && !entry.isRead) unread.push_back(mentionOf(entry.attribute));
  if (unread.empty()) return;
  unsupported("we do not know the effect of its ", unread.size() == 1 ? "attribute " : "attributes ",
              enumerate(unread));
}

AttributeTexts NodeAttributes::texts() const {
  AttributeTexts texts;
  for (const Entry& entry : entries_)
    if (entry.attribute.isSet) texts.emplace_back(entry.attribute.name, valueOf(entry.attribute));
  return texts;
}

}  // namespace ferry
