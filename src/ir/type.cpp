#include "ir/type.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ferry {
namespace {

struct Facts {
  std::string_view name;
  int64_t bytes;
  double lowest;
  double highest;
};

template <class T>
constexpr Facts factsFor(std::string_view name) {
  return {name, sizeof(T), static_cast<double>(std::numeric_limits<T>::lowest()),
          static_cast<double>(std::numeric_limits<T>::max())};
}

constexpr std::array facts{
    factsFor<float>("float32"),
    Facts{"float16", 2, -65504, 65504},
    Facts{"bfloat16", 2, -0x1.FEp127, 0x1.FEp127},
    factsFor<double>("float64"),
    factsFor<int8_t>("int8"),
    factsFor<int16_t>("int16"),
    factsFor<int32_t>("int32"),
    factsFor<int64_t>("int64"),
    factsFor<uint8_t>("uint8"),
    factsFor<uint16_t>("uint16"),
    factsFor<uint32_t>("uint32"),
    factsFor<uint64_t>("uint64"),
    factsFor<bool>("bool"),
    Facts{"other", 1, 0, 0},
};

const Facts& factsOf(DType dtype) { return facts.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view nameOf(DType dtype) { return factsOf(dtype).name; }
int64_t byteSize(DType dtype) { return factsOf(dtype).bytes; }
double lowestOf(DType dtype) { return factsOf(dtype).lowest; }
double highestOf(DType dtype) { return factsOf(dtype).highest; }
bool isFloat(DType dtype) { return dtype <= DType::Float64; }
bool isInteger(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::UInt64; }
bool isUnsigned(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::UInt64; }

std::optional<DType> dtypeNamed(std::string_view name) {
  const auto found = std::ranges::find(facts, name, &Facts::name);
  if (found == facts.end()) return std::nullopt;
  return static_cast<DType>(found - facts.begin());
}

Element::Element(DType dtype, Quantization parameters) : dtype(dtype) {
  if (!isInteger(dtype)) invalid(dtype, " cannot hold quantized values");
  if (parameters.zeroPoints.size() <= 1)
    parameters.zeroPoints.assign(parameters.scales.size(),
                                 parameters.zeroPoints.empty() ? 0 : int64_t{parameters.zeroPoints[0]});
  if (parameters.scales.empty() || parameters.scales.size() != parameters.zeroPoints.size())
    invalid("a tensor has ", parameters.scales.size(), " scales and ", parameters.zeroPoints.size(), " zero points");
  for (const double scale : parameters.scales)
    if (!std::isfinite(scale)) invalid("a tensor has the quantization scale ", scale);
  if (!parameters.isPerAxis()) parameters.axis = 0;
  quantization = std::make_shared<const Quantization>(std::move(parameters));
}

bool Element::operator==(const Element& other) const {
  if (dtype != other.dtype || isQuantized() != other.isQuantized()) return false;
  return quantization == other.quantization || *quantization == *other.quantization;
}

Type::Type(Element element, Shape shape) : element(std::move(element)) {
  if (std::ssize(shape) > maximumRank) unsupported("a tensor has ", shape.size(), " axes; the limit is ", maximumRank);
  if (std::ranges::any_of(shape, [](const Dim& dim) { return dim.upperBound() < 0; }))
    invalid("the shape ", shape, " has a negative size");
  if (const auto& quantization = this->element.quantization; quantization && quantization->isPerAxis()) {
    const int64_t axis = quantization->axis;
    if (axis < 0 || axis >= std::ssize(shape) || provablyDifferent(shape[axis], std::ssize(quantization->scales)))
      invalid("a tensor of shape ", shape, " has ", quantization->scales.size(), " scales along axis ", axis);
  }
  shape_ = std::move(shape);
}

Type Type::unranked(Element element) {
  Type type;
  type.element = std::move(element);
  type.shape_.reset();
  return type;
}

const Shape& Type::shape() const {
  if (!shape_) unsupported("it needs to know how many axes its input has; ", option("inputShapes"), " may settle that");
  return *shape_;
}

const Dim& Type::dim(int64_t axis) const { return shape()[resolveAxis(axis, rank())]; }

Type Type::withElement(Element other) const {
  return shape_ ? Type(std::move(other), *shape_) : unranked(std::move(other));
}

void appendText(std::string& out, DType dtype) { out += nameOf(dtype); }

void appendText(std::string& out, const Element& element) {
  appendText(out, element.dtype);
  if (!element.quantization) return;
  const Quantization& parameters = *element.quantization;
  if (parameters.isPerAxis())
    out += text("(", parameters.scales, ",", parameters.zeroPoints, ",", parameters.axis, ")");
  else
    out += text("(", parameters.scales[0], ",", parameters.zeroPoints[0], ")");
}

void appendText(std::string& out, const Type& type) {
  appendText(out, type.element);
  if (type.isRanked())
    appendText(out, type.shape());
  else
    out += "[*]";
}

}  // namespace ferry
