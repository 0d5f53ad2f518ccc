// Builds a flatbuffer whose payloads are never in memory. Offsets in a flatbuffer point forwards, so the payloads can
// follow its tables, each 16-byte aligned, and the result is still an ordinary file.
#pragma once

#include <flatbuffers/flatbuffer_builder.h>

#include "base/source.h"

namespace ferry {

class StreamedBuilder : public flatbuffers::FlatBufferBuilder {
 public:
  // Both add to the table that is being built, and take fields as the generated constants, such as Buffer::VT_DATA.
  // The payload becomes a vector of scalars, and must end within the file's first 2 GB. Fields that are given the same
  // source share one copy of it.
  void addPayload(flatbuffers::voffset_t field, SourcePtr payload, uint64_t itemSize = 1);
  // The payload's position in the file and its size become two ulong fields.
  void addDistantPayload(flatbuffers::voffset_t positionField, flatbuffers::voffset_t sizeField, SourcePtr payload);

  // Whether `count` more payloads of `bytes` in all, and a small table for each, stay within those 2 GB.
  bool hasRoomFor(uint64_t count, uint64_t bytes) const;

  // The whole file. A payload that its field cannot reach is a TooLarge error.
  SourcePtr finish(flatbuffers::Offset<void> root, const char* identifier);

 private:
  struct Payload {
    flatbuffers::uoffset_t fieldFromEnd;
    SourcePtr bytes;
    uint64_t itemSize = 1;
  };

  std::vector<Payload> near_;
  std::vector<Payload> distant_;
};

}  // namespace ferry
