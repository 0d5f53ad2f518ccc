#include "base/zip/zlib_stream.h"

#include <zlib.h>

#include <algorithm>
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

ZlibReader::ZlibReader(const Source& deflated) : deflated_(deflated), stream_(std::make_unique<z_stream>()) {
  if (inflateInit(stream_.get()) != Z_OK) throw std::bad_alloc();
}

ZlibReader::~ZlibReader() { inflateEnd(stream_.get()); }

bool ZlibReader::read(std::span<std::byte> out) {
  constexpr uint64_t inputSize = 64 << 10;
  stream_->next_out = reinterpret_cast<Bytef*>(out.data());
  stream_->avail_out = out.size();
  for (int status = Z_OK; status == Z_OK && stream_->avail_out > 0;) {
    if (stream_->avail_in == 0) {
      input_ = readBytes(deflated_, fetched_, std::min(inputSize, deflated_.size() - fetched_));
      fetched_ += input_.size();
      stream_->next_in = reinterpret_cast<Bytef*>(input_.data());
      stream_->avail_in = input_.size();
    }
    status = inflate(stream_.get(), Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
  }
  return stream_->avail_out == 0;
}

}  // namespace ferry::zip
