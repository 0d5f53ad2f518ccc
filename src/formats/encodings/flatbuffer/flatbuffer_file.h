// A flatbuffer in memory but for its large payloads. The block has the whole file's layout, so the library's verifier
// and the generated accessors work; the pages where payloads lie are never touched, and so never resident.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <functional>

#include "base/error.h"
#include "base/ints.h"
#include "base/source.h"

namespace ferry {

// Where a schema keeps its weights, as generated constants such as Model::VT_BUFFERS.
struct PayloadFields {
  flatbuffers::voffset_t tables;        // of the root: a vector of tables
  flatbuffers::voffset_t data;          // of each of those: a [ubyte]
  flatbuffers::voffset_t position = 0;  // of each, if the schema has it: a ulong that places the data past the tables
};

// Finds the payloads of a file that has not been verified. Tables are their positions, and 0 is an absent one.
class PayloadSurvey {
 public:
  using Field = flatbuffers::voffset_t;

  explicit PayloadSurvey(const Source& file) : file_(file), tablesEnd_(file.size()) {}

  uint64_t root() const { return follow(0); }
  uint64_t table(uint64_t parent, Field field) const;
  std::vector<uint64_t> tables(uint64_t parent, Field field) const;
  // Of a union's member.
  uint8_t tag(uint64_t table, Field field) const;

  // The field is a vector of scalars.
  void addPayload(uint64_t table, Field field, uint64_t itemSize = 1);
  void addPayloads(const PayloadFields& fields);

 private:
  friend class FlatbufferFile;

  template <class Scalar>
  Scalar scalarAt(uint64_t position) const;
  uint64_t follow(uint64_t position) const;
  uint64_t positionOf(uint64_t table, Field field) const;

  const Source& file_;
  uint64_t tablesEnd_;
  std::vector<std::pair<uint64_t, uint64_t>> vectors_;  // position and item size
};

class FlatbufferFile {
 public:
  FlatbufferFile(SourcePtr file, const std::function<void(PayloadSurvey&)>& findPayloads);
  FlatbufferFile(SourcePtr file, const PayloadFields& fields);

  // Verifies every table, so call it once. The result lives as long as this object.
  template <class Root>
  const Root& verifiedRoot() const {
    flatbuffers::Verifier check = verifier();
    if (!check.VerifyBuffer<Root>(nullptr)) invalid("the file is damaged or truncated");
    return *flatbuffers::GetRoot<Root>(block_.get());
  }
  // For a table that the schema does not describe.
  flatbuffers::Verifier verifier() const;

  // The only way to read a payload field. An absent one is empty.
  template <class Item>
  SourcePtr payload(const flatbuffers::Vector<Item>* data) const {
    return data ? rangeOf(file_, positionOf(data->Data()), uint64_t{data->size()} * sizeof(Item))
                : rangeOf(file_, 0, 0);
  }
  uint64_t positionOf(const uint8_t* address) const { return static_cast<uint64_t>(address - block_.get()); }
  const SourcePtr& source() const { return file_; }

 private:
  SourcePtr file_;
  size_t size_ = 0;
  std::unique_ptr<uint8_t[]> block_;  // NOLINT(*-avoid-c-arrays): a vector would touch every page
};

// Accessors give null for an absent field; these give something empty.
inline std::string stringOf(const flatbuffers::String* field) { return field ? field->str() : std::string(); }

template <class Integer>
Ints intsOf(const flatbuffers::Vector<Integer>* field) {
  return field ? Ints(field->begin(), field->end()) : Ints();
}

// The verifier lets these lie on any multiple of four bytes.
Ints intsOf(const flatbuffers::Vector<int64_t>* field);

template <class Item>
const flatbuffers::Vector<Item>& itemsOf(const flatbuffers::Vector<Item>* field) {
  static constexpr flatbuffers::uoffset_t noLength = 0;
  return field ? *field : *reinterpret_cast<const flatbuffers::Vector<Item>*>(&noLength);
}

// The item at an index that the file gives. `what` names the list's items: "tensor".
template <class Item>
auto itemAt(const flatbuffers::Vector<Item>* field, int64_t index, const char* what) {
  if (index < 0 || index >= int64_t{itemsOf(field).size()}) invalid("there is no ", what, " ", index);
  if constexpr (std::is_same_v<Item, int64_t>)
    return intsOf(field)[index];
  else
    return field->Get(static_cast<flatbuffers::uoffset_t>(index));
}

}  // namespace ferry
