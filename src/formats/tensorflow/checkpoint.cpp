#include "formats/tensorflow/checkpoint.h"

#include <cstring>

#include "base/error.h"
#include "formats/encodings/protobuf/wire.h"
#include "formats/tensorflow/messages.h"

namespace ferry::tensorflow {
namespace {

constexpr size_t footerSize = 48;
constexpr std::string_view tableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

[[noreturn]] void damaged() { invalid("the index of its variables is truncated or damaged"); }

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) damaged();
  const std::string_view taken = bytes.substr(0, static_cast<size_t>(count));
  bytes.remove_prefix(taken.size());
  return taken;
}

uint64_t takeVarint(std::string_view& bytes) {
  if (const std::optional<uint64_t> value = protobuf::takeVarint(bytes)) return *value;
  damaged();
}

// A handle is a block's offset and size. The block ends with a list of restart points, and a byte after it says how it
// is compressed. Each key shares a prefix with the one before.
void readBlock(std::string_view table, std::string_view handle, std::map<std::string, std::string>& entries) {
  take(table, takeVarint(handle));
  std::string_view block = take(table, takeVarint(handle));
  if (take(table, 1)[0] != 0) unsupported("the index of its variables is compressed");
  uint32_t restarts = 0;
  if (block.size() < sizeof restarts) damaged();
  std::memcpy(&restarts, block.data() + block.size() - sizeof restarts, sizeof restarts);
  block = take(block, block.size() - ((uint64_t{restarts} + 1) * sizeof restarts));

  constexpr size_t longestKey = 4096;
  for (std::string key; !block.empty();) {
    const uint64_t shared = takeVarint(block);
    const uint64_t added = takeVarint(block);
    const uint64_t valueSize = takeVarint(block);
    if (shared > key.size() || key.size() > longestKey) damaged();
    key.resize(static_cast<size_t>(shared));
    key += take(block, added);
    if (!entries.emplace(key, take(block, valueSize)).second) damaged();
  }
}

std::string fiveDigits(int64_t number) { return text(100000 + number).substr(1); }

}  // namespace

Checkpoint::Checkpoint(const ModelFile& model, std::string prefix) : model_(model), prefix_(std::move(prefix)) {
  const SourcePtr file = model.companion(prefix_ + ".index");
  const std::string table = readString(*file, 0, file->size());
  if (table.size() < footerSize || !table.ends_with(tableMagic)) damaged();
  std::string_view footer = std::string_view(table).substr(table.size() - footerSize);
  takeVarint(footer);  // the handle of a block that we do not need
  takeVarint(footer);
  std::map<std::string, std::string> blocks;
  readBlock(table, footer, blocks);
  for (const auto& [lastKey, handle] : blocks) readBlock(table, handle, entries_);

  tf::BundleHeaderProto header;
  if (!entries_.contains("") || !header.ParseFromString(entries_.at(""))) damaged();
  if (header.endianness() != 0) unsupported("its variables are stored big-endian");
  shardCount_ = header.num_shards();
}

Constant Checkpoint::get(const std::string& key) const {
  if (!entries_.contains(key)) invalid("the checkpoint lacks ", key);
  tf::BundleEntryProto entry;
  if (!entry.ParseFromString(entries_.at(key)) || entry.shard_id() < 0 || entry.shard_id() >= shardCount_) damaged();
  if (entry.slices_size() > 0) unsupported("the checkpoint holds ", key, " in slices");
  const SourcePtr shard =
      model_.companion(text(prefix_, ".data-", fiveDigits(entry.shard_id()), "-of-", fiveDigits(shardCount_)));
  return packedConstant(entry.dtype(), sizesOf(entry.shape()),
                        rangeOf(shard, static_cast<uint64_t>(entry.offset()), static_cast<uint64_t>(entry.size())));
}

}  // namespace ferry::tensorflow
