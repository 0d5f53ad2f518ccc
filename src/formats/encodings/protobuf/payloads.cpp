#include "formats/encodings/protobuf/payloads.h"

#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "base/error.h"
#include "base/plan.h"
#include "formats/encodings/protobuf/wire.h"

namespace ferry::protobuf {
namespace {

// As wide as a double, so that it also fills a whole number of floats.
using Ticket = uint64_t;

constexpr int mostDepth = 96;  // protobuf-lite gives up at 100
// Payloads up to this size are copied while the read window is over them.
constexpr uint64_t smallPayload = 512;

// A message's bytes, with large payloads still to be put in at some positions.
struct Spliced {
  std::string literal;
  std::vector<std::pair<size_t, SourcePtr>> payloads;
  uint64_t payloadBytes = 0;

  void appendPayload(uint32_t number, SourcePtr payload) {
    appendDelimiter(literal, number, payload->size());
    if (payload->size() <= smallPayload) {
      literal += readString(*payload, 0, payload->size());
      return;
    }
    payloadBytes += payload->size();
    payloads.emplace_back(literal.size(), std::move(payload));
  }

  void appendMessage(uint32_t number, const Spliced& inner) {
    appendDelimiter(literal, number, inner.literal.size() + inner.payloadBytes);
    for (const auto& [position, payload] : inner.payloads) payloads.emplace_back(literal.size() + position, payload);
    literal += inner.literal;
    payloadBytes += inner.payloadBytes;
  }
};

// Copies a message, and exchanges the content of each field at the end of a route.
struct Exchange {
  std::span<const Route> routes;
  SourcePtr file;
  std::function<SourcePtr(SourcePtr content)> replacement;

  Spliced copy(uint8_t message, uint64_t begin, uint64_t end, int depth) const {
    if (depth > mostDepth) invalid("its parts are nested more than ", mostDepth, " deep");
    Spliced out;
    WireReader reader(*file, begin, end);
    uint64_t done = begin;  // the fields between two routes are copied in one read
    for (std::optional<WireField> next = reader.next(); next;) {
      const WireField field = *std::exchange(next, reader.next());
      const auto route = std::ranges::find_if(
          routes, [&](const Route& known) { return known.message == message && known.field == field.number; });
      if (route == routes.end() || (field.type != WireType::Delimited && !isUnpacked(*route, field))) continue;
      out.literal += readString(*file, done, field.start - done);
      if (field.type != WireType::Delimited)
        out.appendPayload(field.number, replacement(gather(field, reader, next)));
      else if (route->holds < Route::bytes)
        out.appendMessage(field.number, copy(route->holds, field.begin, field.end, depth + 1));
      else
        out.appendPayload(field.number, replacement(rangeOf(file, field.begin, field.end - field.begin)));
      done = next ? next->start : end;
    }
    out.literal += readString(*file, done, end - done);
    return out;
  }

  static bool isUnpacked(const Route& route, const WireField& field) {
    return (route.holds == Route::fixed32 && field.type == WireType::Fixed32) ||
           (route.holds == Route::fixed64 && field.type == WireType::Fixed64);
  }

  // Packs a run of numbers that each have their own tag. `next` moves from the field after `first` to the one after
  // the run.
  SourcePtr gather(const WireField& first, WireReader& reader, std::optional<WireField>& next) const {
    Bytes numbers = readBytes(*file, first.begin, first.end - first.begin);
    for (; next && next->number == first.number && next->type == first.type; next = reader.next()) {
      const size_t size = numbers.size();
      numbers.resize(memorySize(size + next->end - next->begin));
      file->read(next->begin, std::span(numbers).subspan(size));
    }
    return memorySource(std::move(numbers));
  }
};

}  // namespace

void Payloads::parse(const SourcePtr& file, google::protobuf::MessageLite& message) {
  const auto toTicket = [this](SourcePtr payload) {
    if (payload->size() <= smallPayload) payload = memorySource(readBytes(*payload, 0, payload->size()));
    return memorySource(add(std::move(payload)));
  };
  const Spliced remainder = Exchange{routes_, file, toTicket}.copy(0, 0, file->size(), 0);
  if (!message.ParsePartialFromString(remainder.literal)) invalid("the file is damaged: its messages do not parse");
}

SourcePtr Payloads::get(std::string_view field) const {
  const auto redeem = [&](size_t offset) {
    Ticket ticket = 0;
    std::memcpy(&ticket, field.data() + offset, sizeof ticket);
    ensure(ticket < payloads_.size(), "a field is not on a route to a payload");
    return payloads_[static_cast<size_t>(ticket)];
  };
  ensure(field.size() % sizeof(Ticket) == 0, "a field is not on a route to a payload");
  if (field.size() == sizeof(Ticket)) return redeem(0);
  // A repeated field may come in several parts.
  auto whole = std::make_shared<Plan>();
  for (size_t offset = 0; offset < field.size(); offset += sizeof(Ticket)) whole->append(redeem(offset));
  return whole;
}

std::string Payloads::add(SourcePtr payload) {
  const Ticket ticket = payloads_.size();
  payloads_.push_back(std::move(payload));
  return {reinterpret_cast<const char*>(&ticket), sizeof ticket};
}

SourcePtr Payloads::serialize(const google::protobuf::MessageLite& message) const {
  const SourcePtr skeleton = memorySource(message.SerializePartialAsString());
  const auto fromTicket = [this](const SourcePtr& ticket) { return get(readString(*ticket, 0, ticket->size())); };
  const Spliced whole = Exchange{routes_, skeleton, fromTicket}.copy(0, 0, skeleton->size(), 0);

  auto plan = std::make_shared<Plan>();
  const std::string_view literal = whole.literal;
  size_t done = 0;
  for (const auto& [position, payload] : whole.payloads) {
    plan->append(literal.substr(done, position - done));
    plan->append(payload);
    done = position;
  }
  plan->append(literal.substr(done));
  return plan;
}

}  // namespace ferry::protobuf
