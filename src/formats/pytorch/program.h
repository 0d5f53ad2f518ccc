// One exported program of an archive: its JSON, and the weights that it names.
// The fields are those of torch/_export/serde/schema.py.
#pragma once

#include <deque>
#include <map>

#include "formats/encodings/json/json.h"
#include "formats/format.h"

namespace ferry::pytorch {

using json::Json;

// Tensors are computed in float32 where the program has float16 or bfloat16.
bool isHalf(DType dtype);
inline DType widened(DType dtype) { return isHalf(dtype) ? DType::Float32 : dtype; }

// These read a TensorMeta. A size that is not fixed is -1.
DType dtypeIn(const Json& meta);
Ints sizesIn(const Json& meta);
// The `sizes` or `strides` of the example that the program was traced with; -1 where they depend on its data.
Ints exampleOf(const Json& meta, std::string_view field);

class Program {
 public:
  // `folder` is the archive's own, and is only needed while the program is listed.
  Program(const ModelFile& folder, const std::string& name);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Json& json() const { return json_; }
  // A parameter, buffer or constant, by its dotted name as the JSON spells it.
  Constant weights(const ModelFile& folder, const Json& name) const;
  // Whether it lies in one storage with another.
  bool isTied(const Json& name) const;

  // Whether any weight or input has half precision.
  bool isInHalves = false;

 private:
  struct Payload {
    std::string_view folder;
    const Json* entry;
  };

  Json load(const ModelFile& folder, const std::string& path);
  const Payload& payloadOf(const Json& name) const;

  std::deque<std::string> texts_;
  Json json_;
  Json weights_;
  Json constants_;
  std::map<std::string_view, Payload> payloads_;
};

}  // namespace ferry::pytorch
