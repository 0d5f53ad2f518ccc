// A decoder's inputs, masks and caches in each of the interfaces of formats/chat/interface.h.
#pragma once

#include "formats/huggingface/decoder.h"
#include "formats/huggingface/modules.h"

namespace ferry::huggingface {

enum class Cached : uint8_t { Keys, Values };

class Cache {
 public:
  virtual ~Cache() = default;

  // What is added to the scores of a layer with this window, or with none for 0.
  virtual TensorId mask(int64_t window) = 0;
  // Adds a layer's new keys or values, [batch, heads, length, size], to its cache. The result is also an output.
  virtual TensorId update(size_t layer, Cached kind, TensorId rows) = 0;
  // The part of an updated cache that the mask of this window spans.
  virtual TensorId inReach(Cached /*kind*/, TensorId cache, int64_t /*window*/) { return cache; }

  TensorId tokens = absent;
  TensorId positions = absent;
  bool transposesValues = false;
  bool mayPassReach = false;  // the text may grow past the reach of the first rotary frequencies
};

struct FixedSizes {
  int64_t length;  // of the tokens that one run takes
  int64_t context;
  bool attendsToAll;  // of the cache, in use or not, so that no size depends on the position
};

std::unique_ptr<Cache> fixedCache(Modules& modules, const Decoder& decoder, const FixedSizes& sizes);
std::unique_ptr<Cache> growingCache(Modules& modules, const Decoder& decoder);

}  // namespace ferry::huggingface
