// Every failure is an Error. Messages are lower-case clauses: callers put the file or node in front.
#pragma once

#include <exception>
#include <utility>

#include "base/message.h"

namespace ferry {

enum class ErrorCode : uint8_t {
  Usage,
  UnknownFormat,
  MissingFile,
  InvalidModel,
  Unsupported,
  TooLarge,
  Mismatch,
  Internal
};

// The stable spelling that the API shows, such as "invalid-model".
std::string_view nameOf(ErrorCode code);

struct Error : std::exception {
  Error(ErrorCode code, Message message, std::vector<std::string> nodes = {})
      : code(code), message(std::move(message)), nodes(std::move(nodes)) {}

  const char* what() const noexcept override { return message.words.c_str(); }

  // Whether the model is at fault, rather than the machine, the options or our own code.
  bool blamesModel() const { return code == ErrorCode::InvalidModel || code == ErrorCode::Unsupported; }

  ErrorCode code;
  Message message;
  std::vector<std::string> nodes;  // the source's names for the nodes at fault
};

[[noreturn]] void throwError(ErrorCode code, MessageParts message);

[[noreturn, gnu::always_inline]] inline void fail(ErrorCode code, const auto&... message) {
  throwError(code, {message...});
}

// The file breaks its own format's rules.
[[noreturn, gnu::always_inline]] inline void invalid(const auto&... message) {
  fail(ErrorCode::InvalidModel, message...);
}

// The model is sound, but we cannot carry it over.
[[noreturn, gnu::always_inline]] inline void unsupported(const auto&... message) {
  fail(ErrorCode::Unsupported, message...);
}

[[noreturn, gnu::always_inline]] inline void badUsage(const auto&... message) { fail(ErrorCode::Usage, message...); }

// An assertion: no input may be able to trip it.
[[gnu::always_inline]] inline void ensure(bool holds, const auto&... message) {
  if (!holds) fail(ErrorCode::Internal, message...);
}

}  // namespace ferry
