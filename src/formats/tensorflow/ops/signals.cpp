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
  operator Expr() const { return joinParts(real.builder(), *this); }
};

Parts partsFrom(const Reading& n, const Complex& x) { return {{n.b, x.real}, {n.b, x.imaginary}}; }
Parts partsAt(const Reading& n, size_t input) { return partsFrom(n, partsOf(n[input])); }

Parts product(const Parts& x, const Parts& y) {
  return {x.real * y.real - x.imaginary * y.imaginary, x.real * y.imaginary + x.imaginary * y.real};
}

Parts conjugate(const Parts& x) { return {x.real, -x.imaginary}; }
Expr squaredMagnitude(const Parts& x) { return x.real * x.real + x.imaginary * x.imaginary; }

Expr quotient(const Reading& n) {
  const Parts scaled = product(partsAt(n, 0), conjugate(partsAt(n, 1)));
  const Expr divisor = squaredMagnitude(partsAt(n, 1));
  return Parts{scaled.real / divisor, scaled.imaginary / divisor};
}

Expr exponential(const Reading& n) {
  const auto [real, imaginary] = partsAt(n, 0);
  const Expr magnitude = real.unary(Unary::Exp);
  return Parts{magnitude * imaginary.unary(Unary::Cos), magnitude * imaginary.unary(Unary::Sin)};
}

Expr cast(const Reading& n) {
  n.refuseFlags({"Truncate"});
  if (!n.step.attributes.isComplex("DstT")) return partsAt(n, 0).real.cast(n.dtype("DstT"));
  const Expr x = n[0].cast(n.step.attributes.partType("DstT"));
  if (n.step.attributes.isComplex("SrcT")) return x;
  return Parts{x, filled(n.b, x->shape(), 0, x->element())};
}

Expr fromParts(const Reading& n) { return Parts{n[0].broadcast(n[1]->shape()), n[1].broadcast(n[0]->shape())}; }

Shape lengthsIn(const Reading& n) {
  Shape lengths = n.extents(1);
  if (std::ssize(lengths) != n.variant<int>())
    invalid("it has ", lengths.size(), " lengths for ", n.variant<int>(), " axes");
  return lengths;
}

// Along the last `variant` axes.
Expr transform(const Reading& n) {
  Complex x = partsAt(n, 0);
  for (int64_t axis = x.real->rank() - n.variant<int>(); axis < n[0]->rank() - 1; ++axis)
    x = dft(n.b, x, axis, x.real->dim(axis), x.real->dim(axis), n.step.op.starts_with('I'));
  return partsFrom(n, x);
}

Expr realTransform(const Reading& n) {
  const Shape lengths = lengthsIn(n);
  const int64_t first = resolveAxis(-n.variant<int>(), n[0]->rank());
  const Dim& last = lengths.back();
  Complex x = last.isStatic() ? partsOf(n[0].apply(Spectrum{last.value()}))
                              : dft(n.b, {n[0]}, n[0]->rank() - 1, last, floorDiv(last, 2) + 1);
  for (int64_t i = 0; i < n.variant<int>() - 1; ++i) x = dft(n.b, x, first + i, lengths[i], lengths[i]);
  return partsFrom(n, x);
}

Expr inverseRealTransform(const Reading& n) {
  const Shape lengths = lengthsIn(n);
  Complex x = partsAt(n, 0);
  const int64_t first = resolveAxis(-n.variant<int>(), x.real->rank());
  for (int64_t i = 0; i < n.variant<int>() - 1; ++i) x = dft(n.b, x, first + i, lengths[i], lengths[i], true);
  return inverseRealDft(n.b, x, first + n.variant<int>() - 1, lengths.back());
}

// An op that is linear, or only moves elements, runs on each part. Its other operands are integers or bools.
Values onEachPart(const OpRow& row, const Reading& n) {
  Values real = n.inputs();
  Values imaginary = real;
  for (size_t i = 0; i < n.inputCount(); ++i) {
    if (!isFloat(n[i]->dtype())) continue;
    const Parts parts = partsAt(n, i);
    real[i] = parts.real;
    imaginary[i] = parts.imaginary;
  }
  Values results = respell(row.read, n.with(real, row.variant));
  if (n.step.is("Shape ShapeN Size Rank")) return results;
  const Values others = respell(row.read, n.with(imaginary, row.variant));
  for (size_t i = 0; i < results.size(); ++i) results[i] = joinParts(n.b, {results[i], others[i]});
  return results;
}

constexpr OpRow rows[] = {
    {"Complex", fromParts},
    {"Real", [](const Reading& n) { return partsAt(n, 0).real; }},
    {"Imag", [](const Reading& n) { return partsAt(n, 0).imaginary; }},
    {"Conj", [](const Reading& n) -> Expr { return conjugate(partsAt(n, 0)); }},
    {"ComplexAbs", [](const Reading& n) { return squaredMagnitude(partsAt(n, 0)).unary(Unary::Sqrt); }},
    {"Angle", [](const Reading& n) { return partsAt(n, 0).imaginary.binary(Binary::Atan2, partsAt(n, 0).real); }},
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

Values translateComplex(const OpRow& row, const Reading& n) {
  const Step& step = n.step;
  if (step.is("Real Imag Conj ComplexAbs Angle Identity IdentityN Switch NextIteration StopGradient EnsureShape"))
    return respell(row.read, n);
  if (step.op == "Cast") return {cast(n)};
  if (step.op == "Mul") return {Expr(product(partsAt(n, 0), partsAt(n, 1)))};
  if (step.op == "Square") return {Expr(product(partsAt(n, 0), partsAt(n, 0)))};
  if (step.op == "Exp") return {exponential(n)};
  if (step.is("Div RealDiv")) return {quotient(n)};
  if (step.is("Add AddV2 AddN Sub Neg Sum Mean Shape ShapeN Size Rank Reshape Squeeze ExpandDims Transpose BroadcastTo "
              "Tile ZerosLike ConcatV2 Pack Split SplitV Unpack Slice StridedSlice ReverseV2 Roll Pad MirrorPad "
              "GatherV2 GatherNd Select SelectV2"))
    return onEachPart(row, n);
  unsupported("we cannot compute it for complex numbers");
}

}  // namespace ferry::tensorflow
