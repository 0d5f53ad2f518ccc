// Fourier transforms, and arithmetic on complex numbers.
#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/fourier.h"
#include "ops/spectrum.h"

namespace ferry::tensorflow {
namespace {

struct Parts {
  Expr real;
  Expr imaginary;

  operator Complex() const { return {real, imaginary}; }
  operator Outputs() const { return joinParts(real.builder(), *this); }
};

Parts partsFrom(const Call& c, const Complex& x) { return {{c.b, x.real}, {c.b, x.imaginary}}; }
Parts partsAt(const Call& c, size_t input) { return partsFrom(c, partsOf(c[input])); }

Parts product(const Parts& x, const Parts& y) {
  return {x.real * y.real - x.imaginary * y.imaginary, x.real * y.imaginary + x.imaginary * y.real};
}

Parts conjugate(const Parts& x) { return {x.real, -x.imaginary}; }
Expr squaredMagnitude(const Parts& x) { return x.real * x.real + x.imaginary * x.imaginary; }

Outputs quotient(const Call& c) {
  const Parts scaled = product(partsAt(c, 0), conjugate(partsAt(c, 1)));
  const Expr divisor = squaredMagnitude(partsAt(c, 1));
  return Parts{scaled.real / divisor, scaled.imaginary / divisor};
}

Outputs exponential(const Call& c) {
  const auto [real, imaginary] = partsAt(c, 0);
  const Expr magnitude = real.unary(Unary::Exp);
  return Parts{magnitude * imaginary.unary(Unary::Cos), magnitude * imaginary.unary(Unary::Sin)};
}

Outputs cast(const Call& c) {
  if (!c.attributes.isComplex("DstT")) return partsAt(c, 0).real.cast(c.attributes.dtype("DstT"));
  const Expr x = c[0].cast(c.attributes.partType("DstT"));
  if (c.attributes.isComplex("SrcT")) return x;
  return Parts{x, filled(c.b, x->shape(), 0, x->element())};
}

Outputs fromParts(const Call& c) { return Parts{c[0].broadcast(c[1]->shape()), c[1].broadcast(c[0]->shape())}; }

Shape lengthsIn(const Call& c) {
  Shape lengths = c.extents(1);
  if (std::ssize(lengths) != c.variant) invalid("it has ", lengths.size(), " lengths for ", c.variant, " axes");
  return lengths;
}

// Along the last `variant` axes.
Outputs transform(const Call& c) {
  Complex x = partsAt(c, 0);
  for (int64_t axis = x.real->rank() - c.variant; axis < c[0]->rank() - 1; ++axis)
    x = dft(c.b, x, axis, x.real->dim(axis), x.real->dim(axis), c.step.op.starts_with('I'));
  return partsFrom(c, x);
}

Outputs realTransform(const Call& c) {
  const Shape lengths = lengthsIn(c);
  const int64_t first = resolveAxis(-c.variant, c[0]->rank());
  const Dim& last = lengths.back();
  Complex x = last.isStatic() ? partsOf(c[0].apply(Spectrum{last.value()}))
                              : dft(c.b, {c[0]}, c[0]->rank() - 1, last, floorDiv(last, 2) + 1);
  for (int64_t i = 0; i < c.variant - 1; ++i) x = dft(c.b, x, first + i, lengths[i], lengths[i]);
  return partsFrom(c, x);
}

Outputs inverseRealTransform(const Call& c) {
  const Shape lengths = lengthsIn(c);
  Complex x = partsAt(c, 0);
  const int64_t first = resolveAxis(-c.variant, x.real->rank());
  for (int64_t i = 0; i < c.variant - 1; ++i) x = dft(c.b, x, first + i, lengths[i], lengths[i], true);
  return inverseRealDft(c.b, x, first + c.variant - 1, lengths.back());
}

// An op that is linear, or only moves elements, runs on each part. Its other operands are integers or bools.
Outputs onEachPart(const OpRow& row, const Call& c) {
  Call real = c;
  Call imaginary = c;
  for (size_t i = 0; i < c.count(); ++i) {
    if (!isFloat(c[i]->dtype())) continue;
    const Parts parts = partsAt(c, i);
    real.inputs[i] = parts.real;
    imaginary.inputs[i] = parts.imaginary;
  }
  Values results = row.translate(real).values;
  if (c.step.is("Shape ShapeN Size Rank")) return results;
  const Values others = row.translate(imaginary).values;
  for (size_t i = 0; i < results.size(); ++i) results[i] = joinParts(c.b, {results[i], others[i]});
  return results;
}

constexpr OpRow rows[] = {
    {"Complex", fromParts},
    {"Real", [](const Call& c) -> Outputs { return partsAt(c, 0).real; }},
    {"Imag", [](const Call& c) -> Outputs { return partsAt(c, 0).imaginary; }},
    {"Conj", [](const Call& c) -> Outputs { return conjugate(partsAt(c, 0)); }},
    {"ComplexAbs", [](const Call& c) -> Outputs { return squaredMagnitude(partsAt(c, 0)).unary(Unary::Sqrt); }},
    {"Angle",
     [](const Call& c) -> Outputs { return partsAt(c, 0).imaginary.binary(Binary::Atan2, partsAt(c, 0).real); }},
    {"FFT IFFT", transform, 1},
    {"FFT2D IFFT2D", transform, 2},
    {"FFT3D IFFT3D", transform, 3},
    {"RFFT", realTransform, 1},
    {"RFFT2D", realTransform, 2},
    {"RFFT3D", realTransform, 3},
    {"IRFFT", inverseRealTransform, 1},
    {"IRFFT2D", inverseRealTransform, 2},
    {"IRFFT3D", inverseRealTransform, 3},
};

}  // namespace

OpRows signalRows() { return rows; }

Outputs translateComplex(const OpRow& row, const Call& c) {
  const Step& step = c.step;
  if (step.is("Real Imag Conj ComplexAbs Angle Identity IdentityN Switch NextIteration StopGradient EnsureShape"))
    return row.translate(c);
  if (step.op == "Cast") return cast(c);
  if (step.op == "Mul") return product(partsAt(c, 0), partsAt(c, 1));
  if (step.op == "Square") return product(partsAt(c, 0), partsAt(c, 0));
  if (step.op == "Exp") return exponential(c);
  if (step.is("Div RealDiv")) return quotient(c);
  if (step.is("Add AddV2 AddN Sub Neg Sum Mean Shape ShapeN Size Rank Reshape Squeeze ExpandDims Transpose BroadcastTo "
              "Tile ZerosLike ConcatV2 Pack Split SplitV Unpack Slice StridedSlice ReverseV2 Roll Pad MirrorPad "
              "GatherV2 GatherNd Select SelectV2"))
    return onEachPart(row, c);
  unsupported("we cannot compute it for complex numbers");
}

}  // namespace ferry::tensorflow
