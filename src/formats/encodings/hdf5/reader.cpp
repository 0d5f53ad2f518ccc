#include "formats/encodings/hdf5/reader.h"

#include <algorithm>

namespace ferry::hdf5 {
namespace {

constexpr size_t addressSize = 8;   // and that of a length
constexpr uint64_t mostPasses = 4;  // over the file; a sound one needs two, as strings are read and then copied

}  // namespace

std::string_view Cursor::take(uint64_t size) {
  if (size > rest_.size()) invalid("an HDF5 structure is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::string_view Cursor::takePadded(uint64_t size) {
  const std::string_view taken = take(size);
  take(std::min<uint64_t>((8 - (size % 8)) % 8, rest_.size()));
  return taken;
}

uint64_t Cursor::number(size_t size) {
  const std::string_view bytes = take(size);
  uint64_t value = 0;
  for (size_t i = size; i-- > 0;) value = (value << 8) | static_cast<uint8_t>(bytes[i]);
  return value;
}

void Cursor::expect(std::string_view signature) {
  if (take(signature.size()) != signature) invalid("an HDF5 structure lacks its signature ", signature);
}

void refuseFeature(std::string_view feature) {
  unsupported("this HDF5 file has ", feature, ", which we do not read; load it in Keras and save it again");
}

Reader::Reader(SourcePtr file) : file_(std::move(file)), budget_(file_->size() * mostPasses) {
  const std::string bytes = read(0, std::min<uint64_t>(file_->size(), 100));
  Cursor superblock(bytes);
  superblock.take(8);
  const uint64_t version = superblock.number(1);
  if (version > 1) refuseFeature(text("a superblock of version ", version));
  superblock.take(4);
  if (superblock.number(1) != addressSize || superblock.number(1) != addressSize)
    refuseFeature("addresses of other than 8 bytes");
  superblock.take(version == 0 ? 9 : 13);
  if (superblock.number(addressSize) != 0) refuseFeature("a base address");
  superblock.take(addressSize);
  if (const uint64_t end = superblock.number(addressSize); end > file_->size())
    invalid("the file is truncated: it has ", file_->size(), " of ", end, " bytes");
  superblock.take(2 * addressSize);
  rootAddress_ = superblock.number(addressSize);
}

void Reader::spend(uint64_t bytes) {
  if (bytes > budget_) invalid("its HDF5 structures overlap or form a cycle");
  budget_ -= bytes;
}

std::string Reader::read(uint64_t address, uint64_t size) {
  std::string bytes = readString(*file_, address, size);
  spend(size);
  return bytes;
}

const Header& Reader::header(uint64_t address) {
  if (const auto known = headers_.find(address); known != headers_.end()) return known->second;
  constexpr uint64_t prefixSize = 16;
  constexpr uint64_t isShared = 2;
  const std::string prefix = read(address, prefixSize);
  if (prefix.starts_with("OHDR")) refuseFeature("object headers of version 2");
  if (prefix[0] != 1) invalid("there is no HDF5 object at offset ", address);

  Header header;
  std::vector<std::string> blocks{read(address + prefixSize, Cursor(std::string_view(prefix).substr(8)).number(4))};
  for (size_t i = 0; i < blocks.size(); ++i) {
    const std::string block = std::move(blocks[i]);
    for (Cursor messages(block); !messages.rest().empty();) {
      const auto type = static_cast<MessageType>(messages.number(2));
      const uint64_t size = messages.number(2);
      if ((messages.number(4) & isShared) != 0) refuseFeature("shared messages");
      Cursor body(messages.take(size));
      if (type == MessageType::Continuation) {
        const uint64_t next = body.number(addressSize);
        blocks.push_back(read(next, body.number(addressSize)));
      } else {
        header.emplace(type, body.rest());
      }
    }
  }
  if (header.contains(MessageType::LinkInfo)) refuseFeature("a group of the newer kind, as names outside ASCII make");
  return headers_[address] = std::move(header);
}

const Members& Reader::members(uint64_t address) {
  if (const auto known = members_.find(address); known != members_.end()) return known->second;
  const Header& messages = header(address);
  Members members;
  if (const auto table = messages.find(MessageType::SymbolTable); table != messages.end()) {
    constexpr uint64_t mostLevels = 16;
    Cursor fields(table->second);
    const uint64_t tree = fields.number(addressSize);
    addTreeNode(tree, mostLevels, localHeap(fields.number(addressSize)), members);
  }
  return members_[address] = std::move(members);
}

std::string Reader::localHeap(uint64_t address) {
  const std::string bytes = read(address, 8 + (3 * addressSize));
  Cursor heap(bytes);
  heap.expect("HEAP");
  heap.take(4);
  const uint64_t size = heap.number(addressSize);
  heap.take(addressSize);
  return read(heap.number(addressSize), size);
}

void Reader::addTreeNode(uint64_t address, uint64_t levelsAbove, std::string_view names, Members& members) {
  constexpr uint64_t prefixSize = 8 + (2 * addressSize);
  const std::string prefix = read(address, prefixSize);
  Cursor node(prefix);
  node.expect("TREE");
  node.take(1);
  const uint64_t level = node.number(1);
  if (level >= levelsAbove) invalid("an HDF5 B-tree has a node at the wrong level");
  const std::string pairs = read(address + prefixSize, node.number(2) * 2 * addressSize);
  for (Cursor children(pairs); !children.rest().empty();) {
    children.take(addressSize);  // the key
    if (level > 0)
      addTreeNode(children.number(addressSize), level, names, members);
    else
      addSymbolNode(children.number(addressSize), names, members);
  }
}

void Reader::addSymbolNode(uint64_t address, std::string_view names, Members& members) {
  constexpr uint64_t prefixSize = 8;
  constexpr uint64_t entrySize = 40;
  constexpr uint64_t softLink = 2;
  const std::string prefix = read(address, prefixSize);
  Cursor node(prefix);
  node.expect("SNOD");
  node.take(2);
  const std::string all = read(address + prefixSize, node.number(2) * entrySize);
  for (Cursor entries(all); !entries.rest().empty();) {
    Cursor entry(entries.take(entrySize));
    Cursor heap(names);
    heap.take(entry.number(addressSize));
    const std::string_view name = heap.rest().substr(0, heap.rest().find('\0'));
    spend(name.size());
    members.emplace(name, entry.number(addressSize));
    if (entry.number(4) == softLink) refuseFeature("soft links");
  }
}

std::string Reader::heapObject(uint64_t collection, uint64_t index) {
  constexpr uint64_t prefixSize = 8 + addressSize;  // of a collection, and of each object in it
  const auto [entry, isNew] = collections_.try_emplace(collection);
  std::map<uint64_t, std::string>& objects = entry->second;
  if (isNew) {
    const std::string prefix = read(collection, prefixSize);
    Cursor fields(prefix);
    fields.expect("GCOL");
    fields.take(4);
    const std::string whole = read(collection, fields.number(addressSize));
    Cursor heap(whole);
    for (heap.take(prefixSize); heap.rest().size() >= prefixSize;) {
      const uint64_t number = heap.number(2);
      if (number == 0) break;  // the free space
      heap.take(6);
      objects.emplace(number, heap.takePadded(heap.number(addressSize)));
    }
  }
  const auto found = objects.find(index);
  if (found == objects.end()) invalid("an HDF5 heap lacks its object number ", index);
  spend(found->second.size());
  return found->second;
}

}  // namespace ferry::hdf5
