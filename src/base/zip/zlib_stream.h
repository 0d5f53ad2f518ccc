#pragma once

#include <memory>

#include "base/source.h"

struct z_stream_s;

namespace ferry::zip {

// Deflates at the quickest level, in zlib's own wrapping (RFC 1950).
Bytes zlibStream(std::string_view content);

// Inflates such a stream from its start, a piece at a time.
class ZlibReader {
 public:
  explicit ZlibReader(const Source& deflated);
  ~ZlibReader();

  // False if the stream is damaged, or ends too soon.
  bool read(std::span<std::byte> out);

 private:
  const Source& deflated_;
  uint64_t fetched_ = 0;
  Bytes input_;
  std::unique_ptr<z_stream_s> stream_;
};

}  // namespace ferry::zip
