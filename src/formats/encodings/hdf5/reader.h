// HDF5's structures on disk: object headers, symbol tables and heaps. Each is read once.
#pragma once

#include <map>

#include "base/error.h"
#include "base/source.h"

namespace ferry::hdf5 {

// Takes little-endian fields from the front of some bytes.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t size);
  // Also skips the padding up to a multiple of 8 bytes.
  std::string_view takePadded(uint64_t size);
  uint64_t number(size_t size);
  void expect(std::string_view signature);
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

enum class MessageType : uint16_t {
  Dataspace = 0x01,
  LinkInfo = 0x02,
  Datatype = 0x03,
  ExternalFiles = 0x07,
  Layout = 0x08,
  Filters = 0x0B,
  Attribute = 0x0C,
  Continuation = 0x10,
  SymbolTable = 0x11,
};

using Header = std::multimap<MessageType, std::string>;
using Members = std::map<std::string, uint64_t, std::less<>>;  // the addresses of their headers

[[noreturn]] void refuseFeature(std::string_view feature);

class Reader {
 public:
  explicit Reader(SourcePtr file);

  const SourcePtr& file() const { return file_; }
  uint64_t rootAddress() const { return rootAddress_; }
  const Header& header(uint64_t address);
  // None for an object that is not a group.
  const Members& members(uint64_t address);
  // An object in a global heap, where strings of variable length are.
  std::string heapObject(uint64_t collection, uint64_t index);

 private:
  std::string read(uint64_t address, uint64_t size);
  void spend(uint64_t bytes);
  std::string localHeap(uint64_t address);
  void addTreeNode(uint64_t address, uint64_t levelsAbove, std::string_view names, Members& members);
  void addSymbolNode(uint64_t address, std::string_view names, Members& members);

  SourcePtr file_;
  uint64_t budget_;  // structures that point at each other could otherwise be read without end
  uint64_t rootAddress_ = 0;
  std::map<uint64_t, Header> headers_;
  std::map<uint64_t, Members> members_;
  std::map<uint64_t, std::map<uint64_t, std::string>> collections_;
};

}  // namespace ferry::hdf5
