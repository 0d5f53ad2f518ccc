#include "formats/keras/version.h"

#include <charconv>

#include "base/error.h"

namespace ferry::keras {

Version Version::parse(std::string_view version, std::string_view backend) {
  // TF.js follows the Keras of its time.
  if (version.starts_with("tfjs")) return {Family::JavaScript, {2, 2}};
  Version parsed{.isTheano = backend == "theano"};
  const char* end = version.data() + version.size();
  const char* dot = std::from_chars(version.data(), end, parsed.release.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, parsed.release.second);
  if (parsed.release.first != 2 && parsed.release.first != 3)
    unsupported("it is from Keras ", version, ", and we read Keras 2 and 3; load it in one of those and save it again");
  if (!parsed.isAtLeast(2, 4) && !version.ends_with("-tf")) parsed.family = Family::Standalone;
  return parsed;
}

}  // namespace ferry::keras
