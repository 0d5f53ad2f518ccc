#include "formats/litertlm/container.h"

#include <algorithm>
#include <array>

#include "base/plan.h"
#include "formats/encodings/flatbuffer/flatbuffer_file.h"

namespace ferry::litertlm {
namespace {

constexpr uint64_t blockSize = 16 << 10;
constexpr const char* roleKey = "model_type";

struct Preamble {
  std::array<char, magic.size()> word{};
  std::array<uint32_t, 3> version{1, 7, 0};
  uint32_t padding = 0;
  uint64_t headerEnd = 0;
};
static_assert(sizeof(Preamble) == 32);

uint64_t blockAfter(uint64_t position) { return ((position / blockSize) + 1) * blockSize; }

flatbuffers::Offset<schema::Entry> entry(flatbuffers::FlatBufferBuilder& builder, const char* key, const char* value) {
  return schema::CreateEntryDirect(builder, key, schema::Value::Text, schema::CreateTextDirect(builder, value).Union());
}

}  // namespace

// The header of a few sections fits in the first block.
SourcePtr packSections(const std::vector<Section>& sections) {
  flatbuffers::FlatBufferBuilder header;
  std::vector<flatbuffers::Offset<schema::Section>> tables;
  uint64_t end = 0;
  for (const Section& section : sections) {
    std::vector<flatbuffers::Offset<schema::Entry>> entries;
    if (!section.role.empty()) entries.push_back(entry(header, roleKey, section.role.c_str()));
    const uint64_t begin = blockAfter(end);
    end = begin + section.content->size();
    tables.push_back(schema::CreateSectionDirect(header, &entries, begin, end, section.type));
  }
  const std::vector system{entry(header, "Authors", "tensorferry")};
  const auto systemTable = schema::CreateEntriesDirect(header, &system);
  header.Finish(schema::CreateHeader(header, systemTable, schema::CreateSectionsDirect(header, &tables)));

  Preamble preamble{.headerEnd = sizeof(Preamble) + header.GetSize()};
  std::ranges::copy(magic, preamble.word.begin());
  const auto file = std::make_shared<Plan>();
  file->append(std::as_bytes(std::span(&preamble, 1)));
  file->append(std::as_bytes(std::span(header.GetBufferPointer(), header.GetSize())));
  for (const Section& section : sections) {
    file->appendZeros(blockAfter(file->size()) - file->size());
    file->append(section.content);
  }
  return file;
}

std::vector<Section> unpackSections(const SourcePtr& file) {
  constexpr uint64_t longestHeader = 64 * blockSize;
  Preamble preamble;
  rangeOf(file, 0, sizeof preamble)->read(0, std::as_writable_bytes(std::span(&preamble, 1)));
  if (preamble.version[0] != 1) unsupported("it has version ", preamble.version[0], " of the format, and we read 1");
  if (preamble.headerEnd < sizeof preamble || preamble.headerEnd > longestHeader) invalid("its header is damaged");
  const Bytes bytes = readBytes(*file, sizeof preamble, preamble.headerEnd - sizeof preamble);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!schema::VerifyHeaderBuffer(verifier) || !schema::GetHeader(bytes.data())->index())
    invalid("its header is damaged");

  std::vector<Section> sections;
  for (const schema::Section* table : itemsOf(schema::GetHeader(bytes.data())->index()->sections())) {
    Section& section =
        sections.emplace_back(table->type(), rangeOf(file, table->begin(), table->end() - table->begin()));
    for (const schema::Entry* item : itemsOf(table->entries()))
      if (stringOf(item->key()) == roleKey && item->value_as_Text())
        section.role = stringOf(item->value_as_Text()->value());
  }
  return sections;
}

}  // namespace ferry::litertlm
