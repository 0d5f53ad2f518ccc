#include "base/zip/zlib_stream.h"

#include <zlib.h>

#include <new>

namespace ferry::zip {

Bytes zlibStream(std::string_view content) {
  uLongf size = compressBound(content.size());
  Bytes stream(size);
  const int status = compress2(reinterpret_cast<Bytef*>(stream.data()), &size,
                               reinterpret_cast<const Bytef*>(content.data()), content.size(), Z_BEST_SPEED);
  if (status != Z_OK) throw std::bad_alloc();  // there is room for the result, so only memory can have run out
  stream.resize(size);
  return stream;
}

}  // namespace ferry::zip
