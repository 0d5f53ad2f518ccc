// What the reader and the writer share: the schema, its element types, and the table of how Circle differs from TFLite.
#pragma once

#include <array>
#include <climits>

#include "ir/type.h"
#include "ops/attributes/clamp.h"

// Some C libraries have a macro with the name of this op.
#undef ARG_MAX
#include "schema/tflite_generated.h"

namespace ferry::tflite {

using Code = schema::BuiltinOperator;
using schema::TensorType;

struct Dialect {
  std::string_view title;
  const char* identifier;
  uint32_t version;
  TensorType unsigned4;      // the code of 4-bit unsigned integers
  uint8_t blockwiseDetails;  // which member of the union of quantization details is BlockwiseQuantization
  bool hasOwnOps;            // those with negative codes
  bool omitsUnknownShapes;   // where the other gives a tensor of unknown rank an empty one
  bool hasOneTables;         // see one_tables.h
};

inline constexpr Dialect tfliteDialect{"TFLite", "TFL3", 3, TensorType::UINT4, 2, false, false, false};
inline constexpr Dialect circleDialect{"Circle", "CIR0", 0, TensorType{-1}, 3, true, true, true};

// Circle's own operators count downwards from -2.
inline bool isCircleOnly(Code code) { return static_cast<int>(code) < 0; }
// "CONV_2D", or the number for a code that is newer than our schema.
std::string nameOf(Code code);
Code codeOf(const schema::OperatorCode& entry);

// Other for a type that the IR lacks.
DType dtypeOf(TensorType type);
TensorType tensorTypeOf(DType dtype);

// Nothing for what the other side cannot say.
std::optional<Clamp> clampOf(schema::Activation activation);
std::optional<schema::Activation> fusedActivationOf(Clamp range);

// An integer kernel adds a bias's stored integers to its sums, whatever scale the bias is declared with. This is
// `declared` if it agrees with the scale of the sums, and otherwise its type with that scale.
Element biasElement(const Element& x, const Element& weights, const Element& declared);

// What reads and writes resource variables.
constexpr std::array resourceCodes{Code::CALL_ONCE, Code::VAR_HANDLE, Code::READ_VARIABLE, Code::ASSIGN_VARIABLE};

// The input that holds one of FusedLstm's slots. The two states come before the layer norm's scales.
constexpr size_t lstmHiddenInput = 18;
constexpr size_t lstmInputOf(size_t slot) { return slot + 1 < lstmHiddenInput ? slot + 1 : slot + 3; }

// L2_NORMALIZATION divides by 1e-6 at least; Normalize bounds the square.
constexpr double l2Epsilon = 1e-12;

}  // namespace ferry::tflite
