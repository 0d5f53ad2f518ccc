#include "base/message.h"

#include <ranges>

namespace ferry {

WayOut option(const char* name) { return {name}; }

WayOut option(const char* name, std::string value) { return {name, {std::move(value)}}; }

std::string Message::plain() const {
  std::string whole = words;
  for (const auto& [position, wayOut] : std::views::reverse(mentions))
    whole.insert(position, wayOut.values.empty() ? wayOut.option : text(wayOut.option, "=", enumerate(wayOut.values)));
  return whole;
}

void append(Message& out, const WayOut& wayOut) { out.mentions.push_back({out.words.size(), wayOut}); }

void append(Message& out, const Message& message) {
  for (const auto& [position, wayOut] : message.mentions) out.mentions.push_back({out.words.size() + position, wayOut});
  out.words += message.words;
}

Message compose(MessageParts parts) {
  Message whole;
  for (const MessagePart& part : parts) part.appendTo(whole);
  return whole;
}

}  // namespace ferry
