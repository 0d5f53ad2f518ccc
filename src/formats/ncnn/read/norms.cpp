// Layers that sum or compare along axes, and the norms.
#include <algorithm>

#include "base/error.h"
#include "formats/ncnn/read/reading.h"
#include "ops/formulas/short_formulas.h"
#include "ops/normalization.h"

namespace ferry::ncnn {
namespace {

constexpr double usualEpsilon = 0.001;

// Early releases counted these layers' axes in another way.
void checkAxesCountAnew(const Reading& n, bool matters) {
  if (!n.flag("fixbug0") && matters) invalid("it is in an early form that ncnn no longer loads");
}

Expr reduced(const Expr& x, Reduction operation, const Ints& axes, bool keepsAxes) {
  const auto sumOf = [&](const Expr& terms) { return terms.reduce(Reduce::Sum, axes, keepsAxes); };
  switch (operation) {
    case Reduction::Sum: return sumOf(x);
    case Reduction::AbsSum:
    case Reduction::L1: return sumOf(x.unary(Unary::Abs));
    case Reduction::SquareSum: return sumOf(x * x);
    case Reduction::Mean: return x.reduce(Reduce::Mean, axes, keepsAxes);
    case Reduction::Max: return x.reduce(Reduce::Max, axes, keepsAxes);
    case Reduction::Min: return x.reduce(Reduce::Min, axes, keepsAxes);
    case Reduction::Prod: return x.reduce(Reduce::Prod, axes, keepsAxes);
    case Reduction::L2: return sumOf(x * x).unary(Unary::Sqrt);
    case Reduction::LogSum: return sumOf(x).unary(Unary::Log);
    default: return logSumExp(x, axes, keepsAxes);
  }
}

Expr reduction(const Reading& n) {
  const int64_t rank = n[0]->rank();
  Ints axes = resolveAxes(n.matAxes("axes", rank), rank);
  checkAxesCountAnew(n, !axes.empty());
  if (n.flag("reduce_all", true) || rank == 2) axes = sequence(1, rank);
  const Expr y = reduced(n[0], n.member("operation", Reduction::LogSumExp), axes, n.flag("keepdims"));
  return withRankAtLeast(y, 2) * n.real("coeff", 1);
}

Expr softmax(const Reading& n) {
  checkAxesCountAnew(n, n.integer("axis", 0) != 0);
  return n[0].apply(Softmax{n.matAxis("axis")});
}

Expr cumulativeSum(const Reading& n) { return n[0].apply(CumSum{n.matAxis("axis")}); }

void loadBatchNorm(Loading& n) {
  for (const char* name : {"scale", "mean", "variance", "bias"}) n.bare(name, {n.count("channels")});
}

Expr batchNorm(const Reading& n) {
  constexpr double inPlaceOfZero = 0.0001;
  const Expr deviation = (n.perChannel("variance") + n.real("eps", 0)).unary(Unary::Sqrt);
  const Expr factor =
      n.perChannel("scale") / deviation.binary(Binary::Equal, 0.0).select(deviation.like(inPlaceOfZero), deviation);
  return n[0] * factor + (n.perChannel("bias") - n.perChannel("mean") * factor);
}

void loadAffine(Loading& n, std::string_view size) {
  n.attributes.excuse(size);
  if (!n.flag("affine", true)) return;
  n.bare("scale", {n.count(size)});
  if (n.variant<Normalize::Kind>() == Normalize::Standard) n.bare("bias", {n.count(size)});
}

void loadPerElement(Loading& n) { loadAffine(n, "affine_size"); }
void loadPerChannel(Loading& n) { loadAffine(n, "channels"); }

// Over the fewest last axes that have `affine_size` elements, and at most all but the first.
Expr layerNorm(const Reading& n) {
  const Shape& shape = n[0]->shape();
  const int64_t rank = std::ssize(shape);
  const int64_t size = n.integer("affine_size", 0);
  int64_t first = rank - 1;
  while (first > 2 && (size == 0 || provablyDifferent(elementCount(part(shape, first, rank)), size))) --first;
  Shape span = part(shape, first, rank);
  if (span.size() == 1) span = {-1};
  Values affine;
  for (const char* name : {"scale", "bias"})
    if (n.hasArray(name)) affine.push_back(n.array(name).reshape(span));
  return n[0].apply(Normalize{n.variant<Normalize::Kind>(), sequence(first, rank), n.real("eps", usualEpsilon)},
                    affine);
}

Expr instanceNorm(const Reading& n) {
  const Expr x = withRankAtLeast(n[0], 4);
  Values affine;
  for (const char* name : {"scale", "bias"})
    if (n.hasArray(name)) affine.push_back(n.array(name).alongAxis(1, x->rank()));
  const Normalize op{Normalize::Standard, sequence(2, x->rank()), n.real("eps", usualEpsilon)};
  return x.apply(op, affine).reshape(n[0]->shape());
}

Expr groupNorm(const Reading& n) {
  const int64_t groups = n.within("group", 1, INT32_MAX);
  const Dim size = floorDiv(n[0]->dim(1), groups) * elementCount(part(n[0]->shape(), 2, n[0]->rank()));
  const Normalize op{Normalize::Standard, {2}, n.real("eps", usualEpsilon)};
  const Expr y = n[0].reshape({n[0]->dim(0), groups, size}).apply(op).reshape(n[0]->shape());
  return n.hasArray("scale") ? y * n.perChannel("scale") + n.perChannel("bias") : y;
}

void loadNormalize(Loading& n) { n.bare("scale", {n.count("scale_data_size")}); }

// Epsilon is added to the sum as in Caffe, bounds the length as in PyTorch, or bounds the sum as in TensorFlow.
Expr normalize(const Reading& n) {
  const Expr x = withRankAtLeast(n[0], 4);
  const Ints axes = sequence(n.flag("across_channel", true) ? 1 : 2, n.flag("across_spatial") ? x->rank() : 2);
  const double epsilon = n.real("eps", 0.0001);
  const int64_t mode = n.within("eps_mode", 0, 2);
  const Expr scale =
      n.flag("channel_shared") ? n.array("scale").narrow(0, 0, 1) : n.array("scale").alongAxis(1, x->rank());
  if (axes.empty()) return n[0];
  const Expr y = mode == 0 ? x / ((x * x).reduce(Reduce::Sum, axes) + epsilon).unary(Unary::Sqrt)
                           : x.apply(Normalize{Normalize::L2, axes, mode == 1 ? epsilon * epsilon : epsilon});
  return (y * scale).reshape(n[0]->shape());
}

Expr localResponseNorm(const Reading& n) {
  n.refuseFlags({"region_type"});
  const int64_t size = n.integer("local_size", 5);
  if (size < 1) invalid("its local_size is ", size);
  const double alpha = n.real("alpha", 1) / static_cast<double>(size);
  const LocalResponseNorm op{1, size / 2, (size - 1) / 2, n.real("bias", 1), alpha, n.real("beta", 0.75)};
  return withRank(n[0], 4).apply(op).reshape(n[0]->shape());
}

}  // namespace

std::vector<LayerType> normLayers() {
  return {{"BatchNorm", batchNorm, 0, loadBatchNorm},
          {"CumulativeSum", cumulativeSum},
          {"GroupNorm", groupNorm, Normalize::Standard, loadPerChannel},
          {"InstanceNorm", instanceNorm, Normalize::Standard, loadPerChannel},
          {"LayerNorm", layerNorm, Normalize::Standard, loadPerElement},
          {"LRN", localResponseNorm},
          {"Normalize", normalize, 0, loadNormalize},
          {"Reduction", reduction},
          {"RMSNorm", layerNorm, Normalize::Rms, loadPerElement},
          {"Softmax", softmax}};
}

}  // namespace ferry::ncnn
