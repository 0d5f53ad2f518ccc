// Keeps weights out of protobuf messages. protobuf-lite copies every bytes field and stops at 2 GB, so the wire format
// is walked first: each payload stays a range of the file, and the message holds a short ticket for it instead.
//
//   enum : uint8_t { net, layer, blob };                    // the messages on the way; the file's own is 0
//   constexpr std::array routes{Route{net, 100, layer}, Route{layer, 7, blob}, Route{blob, 5, Route::fixed32}};
//
//   Payloads payloads(routes);
//   payloads.parse(file, message);
//   SourcePtr weights = payloads.get(message.layer(0).blobs(0).data());
//
// Writing is the same walk in reverse: put tickets from `add` in the message, and `serialize` streams the payloads.
#pragma once

#include <array>

#include "base/source.h"

namespace google::protobuf {
class MessageLite;
template <class Element>
class RepeatedField;
}  // namespace google::protobuf

namespace ferry::protobuf {

// Field `field` of `message` holds another of the caller's messages, or a payload. Routes may form cycles.
struct Route {
  static constexpr uint8_t bytes = 253;
  static constexpr uint8_t fixed32 = 254;  // repeated float, packed or not
  static constexpr uint8_t fixed64 = 255;  // repeated double

  uint8_t message;
  uint32_t field;
  uint8_t holds;
};

class Payloads {
 public:
  // The routes must outlive this object.
  explicit Payloads(std::span<const Route> routes) : routes_(routes) {}

  // A file that is truncated, damaged or nested too deeply is an error that says which.
  void parse(const SourcePtr& file, google::protobuf::MessageLite& message);

  // What a field at the end of a route stands for, whatever its size. An absent field gives no bytes.
  SourcePtr get(std::string_view field) const;
  template <class Number>
  SourcePtr get(const google::protobuf::RepeatedField<Number>& field) const {
    return get({reinterpret_cast<const char*>(field.data()), field.size() * sizeof(Number)});
  }

  // The ticket to store in a bytes field at the end of a route.
  std::string add(SourcePtr payload);
  // The message's file. No payload is read until that part of the file is.
  SourcePtr serialize(const google::protobuf::MessageLite& message) const;

 private:
  std::span<const Route> routes_;
  std::vector<SourcePtr> payloads_;
};

}  // namespace ferry::protobuf
