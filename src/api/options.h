// The options of every call, checked once for every host.
#pragma once

#include "api/samples/samples.h"
#include "formats/format.h"
#include "ops/attributes/window.h"
#include "rewrite/ranges/ranges.h"

namespace ferry {

enum class QuantizeMode : uint8_t { None, Float16, Weights, Dynamic, Int4, Int8, Int16 };

struct QuantizeOptions {
  QuantizeMode mode = QuantizeMode::None;
  std::optional<int64_t> blockSize;
  std::optional<DType> ioType;
  std::vector<std::string> keepFloat;
  std::optional<double> mostError;  // also what verification allows

  bool needsCalibration() const { return mode == QuantizeMode::Int8 || mode == QuantizeMode::Int16; }
};

struct Options {
  std::string from;
  std::string to;
  ImportOptions import;
  std::map<std::string, Layout> ioLayouts;  // the name "" stands for every image input and output
  bool narrowsEnds = false;                 // from int64 to int32
  bool dequantize = false;
  Narrowing narrowing = Narrowing::WhereSafe;
  QuantizeOptions quantize;
  bool verify = false;
  std::vector<std::string> summarized;  // the constants whose distribution `inspect` is to give
  std::optional<std::string> data;      // names among the extra files
  std::optional<std::string> calibration;
  std::optional<std::string> labels;
  std::optional<PixelScale> normalize;  // what the model is to do itself; its inputs are then plain pixels
  std::string profile;                  // its name; `write` has the profile itself
  WriteOptions write;
};

// An option that is unknown or of the wrong type is a usage error.
Options parseOptions(std::string_view json);

}  // namespace ferry
