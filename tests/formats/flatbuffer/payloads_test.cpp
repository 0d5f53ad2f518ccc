#include <gtest/gtest.h>

#include <algorithm>

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/encodings/flatbuffer/streamed_builder.h"
#include "schema/tflite_generated.h"

namespace ferry {
namespace {

using tflite::schema::Buffer;
using tflite::schema::Model;

constexpr PayloadFields fields{Model::VT_BUFFERS, Buffer::VT_DATA, Buffer::VT_OFFSET};

// Any number of one byte, which counts how many have been read.
class Repeated final : public Source {
 public:
  Repeated(uint64_t size, int value) : size_(size), value_(static_cast<std::byte>(value)) {}
  uint64_t size() const override { return size_; }
  void read(uint64_t /*offset*/, std::span<std::byte> out) const override {
    bytesRead += out.size();
    std::ranges::fill(out, value_);
  }

  mutable uint64_t bytesRead = 0;

 private:
  uint64_t size_;
  std::byte value_;
};

SourcePtr fileOf(const std::vector<SourcePtr>& payloads, bool areDistant = false) {
  StreamedBuilder builder;
  std::vector<flatbuffers::Offset<Buffer>> buffers;
  for (const SourcePtr& payload : payloads) {
    tflite::schema::BufferBuilder table(builder);
    if (areDistant)
      builder.addDistantPayload(Buffer::VT_OFFSET, Buffer::VT_SIZE, payload);
    else
      builder.addPayload(Buffer::VT_DATA, payload);
    buffers.push_back(table.Finish());
  }
  return builder.finish(tflite::schema::CreateModelDirect(builder, 3, nullptr, nullptr, "", &buffers).Union(), "TFL3");
}

TEST(FlatbufferPayloads, AreAlignedAndStayUnread) {
  const auto large = std::make_shared<Repeated>(100'001, 7);
  const FlatbufferFile file(fileOf({memorySource("abc"), large, memorySource("de")}), fields);
  const auto& buffers = *file.verifiedRoot<Model>().buffers();
  EXPECT_EQ(large->bytesRead, 0U);
  for (const Buffer* buffer : buffers) EXPECT_EQ(file.positionOf(buffer->data()->data()) % 16, 0U);
  EXPECT_EQ(readString(*file.payload(buffers[1]->data()), 99'999, 2), "\7\7");
  EXPECT_EQ(readString(*file.payload(buffers[2]->data()), 0, 2), "de");
}

TEST(FlatbufferPayloads, ReachPastFourGigabytesOnlyByPosition) {
  const std::vector<SourcePtr> payloads{std::make_shared<Repeated>(uint64_t{5} << 30U, 1), memorySource("last")};
  EXPECT_FALSE(StreamedBuilder().hasRoomFor(1, payloads[0]->size()));
  EXPECT_THROW(fileOf(payloads), Error);
  const FlatbufferFile file(fileOf(payloads, true), fields);
  const Buffer& last = *file.verifiedRoot<Model>().buffers()->Get(1);
  EXPECT_EQ(readString(*file.source(), last.offset(), last.size()), "last");
}

TEST(FlatbufferPayloads, MustLieWithinTheFile) {
  const SourcePtr whole = fileOf({std::make_shared<Repeated>(10'000, 1)});
  for (const uint64_t size : {uint64_t{3}, uint64_t{40}, whole->size() - 100})
    EXPECT_THROW(FlatbufferFile(rangeOf(whole, 0, size), fields).verifiedRoot<Model>(), Error) << size;
}

}  // namespace
}  // namespace ferry
