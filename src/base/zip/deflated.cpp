#include "base/zip/deflated.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <new>

#include "base/error.h"

namespace ferry::zip {
namespace {

constexpr size_t blockSize = 128 << 10;
constexpr size_t inputSize = 32 << 10;

// A saved state takes 40 KB.
constexpr uint64_t mostSavedStates = 256;
constexpr uint64_t fewestBlocksBetweenStates = 8;

// A conversion passes over a model three times at most: to list it, to find the weights' ranges, and to write them.
// More passes mean that a large matrix is being transposed slab by slab, and the cache then grows to hold that matrix.
constexpr size_t usualCachedBlocks = (24 << 20) / blockSize;
constexpr size_t mostCachedBlocks = (1 << 30) / blockSize;
constexpr uint8_t usualPasses = 3;

using Block = std::unique_ptr<std::array<std::byte, blockSize>>;

// Drops the block that has gone unused for longest.
class BlockCache {
 public:
  using Key = std::pair<uint64_t, uint64_t>;  // the entry's position in the archive, and the block's index

  const std::byte* find(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    latestFirst_.splice(latestFirst_.begin(), latestFirst_, found->second);
    return found->second->second->data();
  }

  // Memory for a block that is about to be added.
  Block makeRoom() {
    if (places_.size() < capacity_) return std::make_unique_for_overwrite<Block::element_type>();
    Block oldest = std::move(latestFirst_.back().second);
    places_.erase(latestFirst_.back().first);
    latestFirst_.pop_back();
    return oldest;
  }

  void add(const Key& key, Block block) {
    if (find(key)) return;
    latestFirst_.emplace_front(key, std::move(block));
    places_[key] = latestFirst_.begin();
  }

  void grow() { capacity_ = std::min(capacity_ + 1, mostCachedBlocks); }

 private:
  size_t capacity_ = usualCachedBlocks;
  std::list<std::pair<Key, Block>> latestFirst_;
  std::map<Key, decltype(latestFirst_)::iterator> places_;
};

// zlib's state, at the start of a block.
class Inflater {
 public:
  Inflater() {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater& other) : nextBlock_(other.nextBlock_), consumed_(other.consumed_) {
    if (inflateCopy(&stream_, &other.stream_) != Z_OK) throw std::bad_alloc();
  }
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  uint64_t nextBlock() const { return nextBlock_; }

  // False if the data is damaged, or ends too soon.
  bool fill(std::span<std::byte> block, const Source& deflated) {
    std::array<std::byte, inputSize> input;
    stream_.next_out = reinterpret_cast<Bytef*>(block.data());
    stream_.avail_out = block.size();
    while (stream_.avail_out > 0) {
      const auto count = static_cast<size_t>(std::min<uint64_t>(inputSize, deflated.size() - consumed_));
      deflated.read(consumed_, std::span(input).first(count));
      stream_.next_in = reinterpret_cast<Bytef*>(input.data());
      stream_.avail_in = count;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      consumed_ += count - stream_.avail_in;
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      if (status != Z_OK && !(status == Z_STREAM_END && stream_.avail_out == 0)) return false;
    }
    ++nextBlock_;
    return true;
  }

 private:
  mutable z_stream stream_{};  // inflateCopy only reads it
  uint64_t nextBlock_ = 0;
  uint64_t consumed_ = 0;
};

}  // namespace

struct Inflation {
  uint64_t blocksBetweenStates;
  BlockCache cache;
};

namespace {

class InflatedSource final : public Source {
 public:
  InflatedSource(SourcePtr deflated, Entry entry, std::shared_ptr<Inflation> shared)
      : deflated_(std::move(deflated)), entry_(std::move(entry)), shared_(std::move(shared)) {}

  uint64_t size() const override { return entry_.size; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const size_t within = offset % blockSize;
      const size_t count = std::min(blockSize - within, out.size());
      std::copy_n(block(offset / blockSize) + within, count, out.data());
      offset += count;
      out = out.subspan(count);
    }
  }

 private:
  const std::byte* block(uint64_t index) const {
    const BlockCache::Key key{entry_.position, index};
    if (const std::byte* cached = shared_->cache.find(key)) return cached;
    std::unique_ptr<Inflater> inflater = nearestBefore(index);
    while (inflater->nextBlock() <= index) inflateNext(*inflater);
    if (inflater->nextBlock() * blockSize < size()) latest_ = std::move(inflater);
    return shared_->cache.find(key);
  }

  // Takes the latest inflater away, so that a failure leaves none in the middle of a block.
  std::unique_ptr<Inflater> nearestBefore(uint64_t index) const {
    std::unique_ptr<Inflater> latest = std::move(latest_);
    const size_t savedBefore = std::min<uint64_t>(index / shared_->blocksBetweenStates, saved_.size());
    const uint64_t savedBlock = savedBefore * shared_->blocksBetweenStates;
    if (latest && latest->nextBlock() >= savedBlock && latest->nextBlock() <= index) return latest;
    return savedBefore == 0 ? std::make_unique<Inflater>() : std::make_unique<Inflater>(*saved_[savedBefore - 1]);
  }

  void inflateNext(Inflater& inflater) const {
    const uint64_t index = inflater.nextBlock();
    if (index == (saved_.size() + 1) * shared_->blocksBetweenStates)
      saved_.push_back(std::make_unique<Inflater>(inflater));
    if (index < passes_.size() && passes_[index] == usualPasses) shared_->cache.grow();

    Block block = shared_->cache.makeRoom();
    const auto bytes = std::span(*block).first(std::min<uint64_t>(blockSize, size() - (index * blockSize)));
    if (!inflater.fill(bytes, *deflated_)) damaged();
    if (index == passes_.size()) {
      const uint32_t checksum = checksumOf(bytes, checksum_);
      if ((index + 1) * blockSize >= size() && checksum != entry_.checksum) damaged();
      checksum_ = checksum;
      passes_.push_back(0);
    }
    if (passes_[index] < usualPasses) ++passes_[index];
    shared_->cache.add({entry_.position, index}, std::move(block));
  }

  [[noreturn]] void damaged() const { invalid(entry_.name, " is damaged in its zip archive"); }

  SourcePtr deflated_;
  Entry entry_;
  std::shared_ptr<Inflation> shared_;
  mutable std::unique_ptr<Inflater> latest_;
  mutable std::vector<std::unique_ptr<const Inflater>> saved_;  // at the end of each interval
  mutable std::vector<uint8_t> passes_;                         // over each block that has been reached
  mutable uint32_t checksum_ = 0;                               // of those blocks
};

}  // namespace

std::shared_ptr<Inflation> inflationFor(uint64_t totalBytes) {
  return std::make_shared<Inflation>(std::max(fewestBlocksBetweenStates, totalBytes / blockSize / mostSavedStates));
}

SourcePtr inflated(SourcePtr deflated, const Entry& entry, std::shared_ptr<Inflation> shared) {
  constexpr uint64_t bestRatio = 1032;  // that deflate can reach
  if (entry.size / bestRatio > deflated->size()) invalid(entry.name, " has an impossible size in its zip archive");
  return std::make_shared<InflatedSource>(std::move(deflated), entry, std::move(shared));
}

}  // namespace ferry::zip
