// The encoding of most custom operators' options. It must come before any other header of FlatBuffers.
#pragma once

// Its locale object is the one thing that would need the compiled library.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0  // NOLINT(*-macro-usage, *-macro-to-enum)
#include <flatbuffers/flexbuffers.h>

#include "base/error.h"
#include "base/source.h"

namespace ferry::tflite {

// A verified copy of an operator's options.
class Flexbuffer {
 public:
  explicit Flexbuffer(const Source& options) : bytes_(readBytes(options, 0, options.size())) {
    std::vector<uint8_t> visited;
    if (bytes_.empty() || !flexbuffers::VerifyBuffer(data(), bytes_.size(), &visited))
      invalid("its options are damaged");
  }

  flexbuffers::Reference root() const { return flexbuffers::GetRoot(data(), bytes_.size()); }

 private:
  const uint8_t* data() const { return reinterpret_cast<const uint8_t*>(bytes_.data()); }

  Bytes bytes_;
};

}  // namespace ferry::tflite
