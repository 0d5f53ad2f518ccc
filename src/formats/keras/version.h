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

  bool isAtLeast(int major, int minor = 0) const { return release >= std::pair(major, minor); }

  Family family = Family::TensorFlow;
  std::pair<int, int> release;
  bool isTheano = false;
};

}  // namespace ferry::keras
