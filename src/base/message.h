// What we tell the user. An option stays data within it, for each host to spell: as a flag, a property or a field.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"

namespace ferry {

// An option to give or to change, by its name in the API.
struct WayOut {
  std::string option;
  std::vector<std::string> values;  // to give it, if we know them; for `dims`, the names of the axes
};

// unsupported("it needs a fixed size; ", option("inputShapes"), " may fix it")
WayOut option(const char* name);
WayOut option(const char* name, std::string value);

struct Message {
  Message() = default;
  Message(std::string words) : words(std::move(words)) {}
  Message(const char* words) : words(words) {}

  // With each option as `name=value`, for tests and traces.
  std::string plain() const;

  struct Mention {
    size_t position;  // in `words`
    WayOut wayOut;
  };
  std::string words;
  std::vector<Mention> mentions;
};

void append(Message& out, const WayOut& wayOut);
void append(Message& out, const Message& message);

// A reference to a WayOut, a Message, or anything that has an `appendText` overload.
class MessagePart {
 public:
  MessagePart(const char* literal)
      : object_(literal), append_([](Message& out, const void* p) { out.words += static_cast<const char*>(p); }) {}

  template <class T>
    requires(!std::is_array_v<T> && !std::is_pointer_v<T>)
  MessagePart(const T& object)
      : object_(&object), append_([](Message& out, const void* p) {
          if constexpr (std::is_same_v<T, WayOut> || std::is_same_v<T, Message>)
            append(out, *static_cast<const T*>(p));
          else
            appendText(out.words, *static_cast<const T*>(p));
        }) {}

  void appendTo(Message& out) const { append_(out, object_); }

 private:
  const void* object_;
  void (*append_)(Message&, const void*);
};

using MessageParts = std::initializer_list<MessagePart>;

Message compose(MessageParts parts);
[[gnu::always_inline]] inline Message message(const auto&... parts) { return compose({parts...}); }

}  // namespace ferry
