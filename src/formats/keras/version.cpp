#include "formats/keras/version.h"

#include <charconv>
#include <limits>

#include "base/error.h"

namespace ferry::keras {

Version Version::parse(std::string_view version, std::string_view backend) {
  // TF.js follows the Keras of its time.
  if (version.starts_with("tfjs")) return {Family::JavaScript, {2, 2}, {2, 2}};
  Version parsed{.isTheano = backend == "theano"};
  const char* end = version.data() + version.size();
  const char* dot = std::from_chars(version.data(), end, parsed.oldest.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, parsed.oldest.second);
  if (parsed.oldest.first != 2 && parsed.oldest.first != 3)
    unsupported("it is from Keras ", version, ", and we read Keras 2 and 3; load it in one of those and save it again");
  parsed.newest = parsed.oldest;
  if (!parsed.isAtLeast(2, 4) && !version.ends_with("-tf")) parsed.family = Family::Standalone;
  return parsed;
}

Version Version::guess(std::string_view config) {
  // What a release of Keras 3 was the first to write.
  constexpr std::pair<std::string_view, int> novelties[] = {{"\"input_axes\":", 15},
                                                            {"\"optional\":", 13},
                                                            {"\"ragged\":", 9},
                                                            {"DTypePolicy\"", 4},
                                                            {"\"batch_shape\":", 0}};
  if (config.contains("\"batch_input_shape\":")) return parse("2.15", "");
  int next = std::numeric_limits<int>::max();
  for (const auto& [novelty, minor] : novelties) {
    if (config.contains(novelty)) return {.oldest = {3, minor}, .newest = {3, next - 1}};
    next = minor;
  }
  return parse("2.15", "");
}

bool Version::isAtLeast(int major, int minor) const {
  if (isSurelyAtLeast(major, minor) != mayBeAtLeast(major, minor)) refuseUnknownRelease();
  return isSurelyAtLeast(major, minor);
}

void refuseUnknownRelease() {
  unsupported(
      "its result depends on the release of Keras, which the JSON does not name; load the model in the Keras that "
      "trained it, and save it with: model.save(\"model.keras\")");
}

}  // namespace ferry::keras
