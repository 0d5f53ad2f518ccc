// Which Keras wrote a model. One config means different numbers in different releases.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace ferry::keras {

struct Version {
  // Standalone is the Keras of before 2.4, with its several backends. Keras 3 took over tf.keras's meanings.
  enum class Family : uint8_t { Standalone, TensorFlow, JavaScript };

  // From `keras_version` and `backend`, such as "2.2.4-tf", "3.8.0" or "tfjs-layers 4.22.0".
  static Version parse(std::string_view version, std::string_view backend);
  // For the JSON of a model, where it names no release. Its keys then give a range of them.
  static Version guess(std::string_view config);

  bool isSurelyAtLeast(int major, int minor) const { return oldest >= std::pair(major, minor); }
  bool mayBeAtLeast(int major, int minor) const { return newest >= std::pair(major, minor); }
  // Refuses if the range leaves it open, so ask only where the answer bears on the numbers.
  bool isAtLeast(int major, int minor = 0) const;

  Family family = Family::TensorFlow;
  std::pair<int, int> oldest;
  std::pair<int, int> newest;
  bool isTheano = false;
};

[[noreturn]] void refuseUnknownRelease();

}  // namespace ferry::keras
