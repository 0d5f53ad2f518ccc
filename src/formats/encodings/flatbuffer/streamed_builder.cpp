#include "formats/encodings/flatbuffer/streamed_builder.h"

#include <cstring>
#include <map>

#include "base/error.h"
#include "base/plan.h"

namespace ferry {
namespace {

using flatbuffers::uoffset_t;

constexpr uint64_t alignment = 16;
constexpr uint64_t reach = FLATBUFFERS_MAX_BUFFER_SIZE;

// Pads the plan so that what follows a header of `headerSize` bytes is aligned.
void align(Plan& plan, uint64_t headerSize) {
  plan.appendZeros((alignment - (plan.size() + headerSize) % alignment) % alignment);
}

}  // namespace

void StreamedBuilder::addPayload(flatbuffers::voffset_t field, SourcePtr payload, uint64_t itemSize) {
  AddElement<uoffset_t>(field, 0);
  near_.push_back({GetSize(), std::move(payload), itemSize});
}

void StreamedBuilder::addDistantPayload(flatbuffers::voffset_t positionField, flatbuffers::voffset_t sizeField,
                                        SourcePtr payload) {
  AddElement<uint64_t>(sizeField, payload->size());
  AddElement<uint64_t>(positionField, 0);
  distant_.push_back({GetSize(), std::move(payload)});
}

bool StreamedBuilder::hasRoomFor(uint64_t count, uint64_t bytes) const {
  constexpr uint64_t overheadOfEach = 64;
  constexpr uint64_t roomForRoot = 1 << 20;
  uint64_t total = GetSize() + roomForRoot + bytes + (count + near_.size()) * overheadOfEach;
  for (const Payload& payload : near_) total += payload.bytes->size();
  return total < reach;
}

SourcePtr StreamedBuilder::finish(flatbuffers::Offset<void> root, const char* identifier) {
  // With the tables a multiple of the alignment long, the payloads can be laid out before the tables are patched.
  TrackMinAlign(alignment);
  Finish(root, identifier);
  const uint64_t tablesSize = GetSize();
  const auto patch = [&](const Payload& payload, auto value) {
    std::memcpy(GetBufferPointer() + tablesSize - payload.fieldFromEnd, &value, sizeof value);
  };

  auto payloads = std::make_shared<Plan>();
  std::map<std::pair<const Source*, uint64_t>, uint64_t> positions;
  for (const Payload& payload : near_) {
    const auto [position, isNew] = positions.try_emplace({payload.bytes.get(), payload.itemSize});
    if (isNew) {
      align(*payloads, sizeof(uoffset_t));
      position->second = payloads->size();
      const auto length = static_cast<uoffset_t>(payload.bytes->size() / payload.itemSize);
      payloads->append(std::as_bytes(std::span(&length, 1)));
      payloads->append(payload.bytes);
    }
    patch(payload, static_cast<uoffset_t>(payload.fieldFromEnd + position->second));
  }
  if (tablesSize + payloads->size() >= reach) fail(ErrorCode::TooLarge, "the weights exceed a flatbuffer's 2 GB");
  for (const Payload& payload : distant_) {
    align(*payloads, 0);
    patch(payload, tablesSize + payloads->size());
    payloads->append(payload.bytes);
  }
  align(*payloads, 0);

  auto file = std::make_shared<Plan>();
  file->append(std::as_bytes(std::span(GetBufferPointer(), GetSize())));
  file->append(std::move(payloads));
  return file;
}

}  // namespace ferry
