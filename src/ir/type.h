// What a value holds: its element type, with any quantization, and its shape. Tensors have no layout.
#pragma once

#include <string_view>

#include "ir/shape.h"

namespace ferry {

// Other stands for strings, complex numbers and resource handles, which only Opaque ops can touch.
enum class DType : uint8_t {
  Float32,
  Float16,
  BFloat16,
  Float64,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Bool,
  Other
};

std::string_view nameOf(DType dtype);  // NumPy's: "float32"
std::optional<DType> dtypeNamed(std::string_view name);
int64_t byteSize(DType dtype);
bool isFloat(DType dtype);
bool isInteger(DType dtype);
bool isUnsigned(DType dtype);
// The finite ends of the type's range.
double lowestOf(DType dtype);
double highestOf(DType dtype);

// real = (stored - zero point) * scale, with one pair for the whole tensor or one for each index along `axis`.
struct Quantization {
  std::vector<double> scales;
  Ints zeroPoints;
  int64_t axis = 0;  // 0 with one scale
  int bits = 0;      // if fewer than the dtype's are used: int4 is held in int8, and formats pack and unpack it

  bool isPerAxis() const { return scales.size() > 1; }
  bool operator==(const Quantization&) const = default;
};

struct Element {
  Element(DType dtype = DType::Float32) : dtype(dtype) {}
  // Checks the parameters, and repeats a single zero point for every scale.
  Element(DType dtype, Quantization parameters);

  bool isQuantized() const { return quantization != nullptr; }
  bool isPerAxis() const { return isQuantized() && quantization->isPerAxis(); }
  bool isPerTensor() const { return isQuantized() && !quantization->isPerAxis(); }
  bool operator==(const Element& other) const;

  DType dtype;
  std::shared_ptr<const Quantization> quantization;
};

class Type {
 public:
  Type() = default;
  Type(Element element, Shape shape);
  // Not an error until something asks for the shape.
  static Type unranked(Element element);

  DType dtype() const { return element.dtype; }
  bool isRanked() const { return shape_.has_value(); }
  bool isStatic() const { return shape_ && ferry::isStatic(*shape_); }
  // These refuse an unranked type, and an axis that the shape lacks.
  const Shape& shape() const;
  int64_t rank() const { return std::ssize(shape()); }
  const Dim& dim(int64_t axis) const;  // negative axes count from the end

  Type withShape(Shape shape) const { return {element, std::move(shape)}; }
  Type withElement(Element other) const;

  bool operator==(const Type&) const = default;

  Element element;

 private:
  std::optional<Shape> shape_ = Shape();
};

using Types = std::vector<Type>;

void appendText(std::string& out, DType dtype);
void appendText(std::string& out, const Element& element);
void appendText(std::string& out, const Type& type);

}  // namespace ferry
