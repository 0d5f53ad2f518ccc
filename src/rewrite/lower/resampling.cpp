// Lowerings of Resize and DepthToSpace.
#include "ops/resampling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/formulas/interpolation.h"
#include "rewrite/axes/spatial.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

using Coordinates = Resize::Coordinates;
using Method = Resize::Method;
using Rounding = Resize::Rounding;

struct Spelling {
  Coordinates coordinates;
  Rounding rounding = Rounding::HalfDown;
  bool multiplies = false;

  bool operator==(const Spelling&) const = default;
};

// What runtimes have, in the order in which they are tried.
constexpr std::array<Spelling, 8> nearestSpellings{{
    {Coordinates::Asymmetric, Rounding::Floor},
    {Coordinates::Asymmetric, Rounding::Floor, true},
    {Coordinates::TfHalfPixelForNearest, Rounding::Floor, true},
    {Coordinates::AlignCorners, Rounding::HalfUp, true},
    {Coordinates::AlignCorners, Rounding::HalfUp},
    {Coordinates::HalfPixel, Rounding::HalfUp},
    {Coordinates::HalfPixel, Rounding::HalfDown},
    {Coordinates::HalfPixel, Rounding::Floor},
}};
constexpr std::array<Spelling, 3> smoothSpellings{
    {{Coordinates::HalfPixel}, {Coordinates::Asymmetric}, {Coordinates::AlignCorners}}};

// Without scales, and with defaults for whatever has no effect.
Resize spelled(const Resize& resize, const Spelling& spelling) {
  Resize plain{.shape = resize.shape, .method = resize.method, .coordinates = spelling.coordinates};
  plain.rounding = spelling.rounding;
  plain.multiplies = spelling.multiplies;
  if (resize.method != Method::Cubic) return plain;
  plain.cubicCoefficient = resize.cubicCoefficient;
  plain.excludesOutside = resize.excludesOutside;
  return plain;
}

// Compares where the two read, for static sizes.
bool readAlike(Builder& b, const Resize& first, const Resize& second, int64_t axis, int64_t size) {
  const auto tableOf = [&](const Resize& resize) {
    if (resize.method == Method::Nearest) return nearestIndices(b, resize, axis, size)->constant();
    const Expr at = sourcePositions(b, resize, axis, size);
    return (resize.method == Method::Linear ? withinAxis(at, size) : at)->constant();
  };
  const Constant* one = tableOf(first);
  const Constant* other = tableOf(second);
  const auto areNear = [](double x, double y) { return std::abs(x - y) <= 3e-7 * (std::abs(x) + 1); };
  return one && other && std::ranges::equal(one->reals(), other->reals(), areNear);
}

bool scaleFollowsFromSizes(const Resize& resize, int64_t axis, const Dim& size) {
  constexpr int64_t denominator = 1024;
  if (resize.scales.empty() || resize.coordinates == Coordinates::AlignCorners) return true;
  const double numerator = std::min(resize.scales[axis], 1e9) * denominator;
  return numerator == std::floor(numerator) &&
         resize.shape[axis] * denominator == size * static_cast<int64_t>(numerator);
}

bool agreeAlong(Builder& b, Resize given, Resize other, int64_t axis, const Dim& size) {
  const Dim count = given.shape[axis];
  if (given.antialias && given.method != Method::Nearest &&
      !(given.scales.empty() ? provablyAtMost(size, count) : given.scales[axis] >= 1))
    return false;
  if (size.isStatic() && count.isStatic()) return readAlike(b, given, other, axis, size.value());
  if (!scaleFollowsFromSizes(given, axis, size)) return false;

  // With a whole factor the pattern repeats for each element, so one size speaks for all.
  const Dim factor = size == 0 ? 0 : floorDiv(count, size);
  const auto alignsCorners = [](const Resize& resize) { return resize.coordinates == Coordinates::AlignCorners; };
  if (factor.isStatic() && factor * size == count && !alignsCorners(given) && !alignsCorners(other)) {
    constexpr int64_t sample = 64;
    given.shape[axis] = other.shape[axis] = factor * sample;
    return readAlike(b, given, other, axis, sample);
  }
  const bool isCentred = given.coordinates == Coordinates::HalfPixelSymmetric ||
                         (given.coordinates == Coordinates::PytorchHalfPixel && count.lowerBound() > 1);
  if ((isCentred ? Coordinates::HalfPixel : given.coordinates) != other.coordinates) return false;
  return given.method != Method::Nearest || (given.rounding == other.rounding && given.multiplies == other.multiplies);
}

// The next spelling that gives the same result. If the target refuses that too, this rule goes on from there.
Values respell(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Resize& resize = *node.as<Resize>();
  if (resize.coordinates == Coordinates::CropAndResize) return {};
  const Shape& shape = node.input()->shape();
  const std::span<const Spelling> all =
      resize.method == Method::Nearest ? std::span<const Spelling>(nearestSpellings) : smoothSpellings;
  const auto own =
      std::ranges::find_if(all, [&](const Spelling& spelling) { return node.op() == spelled(resize, spelling); });
  for (const Spelling& spelling : std::span(own == all.end() ? all.begin() : own + 1, all.end())) {
    const Resize other = spelled(resize, spelling);
    const auto agree = [&](int64_t axis) { return agreeAlong(b, resize, other, axis, shape[axis]); };
    if (std::ranges::all_of(resize.resizedAxes(shape), agree)) return {b.add(other, node.inputs())};
  }
  return {};
}

// The same resize along some of its axes only.
Resize restricted(Resize resize, const Shape& operand, const Ints& axes) {
  for (int64_t axis = 0; axis < std::ssize(operand); ++axis) {
    if (contains(axes, axis)) continue;
    resize.shape[axis] = operand[axis];
    if (!resize.scales.empty()) resize.scales[axis] = 1;
    if (resize.coordinates != Coordinates::CropAndResize) continue;
    resize.cropBegin[axis] = 0;
    resize.cropLength[axis] = 1;
  }
  return resize;
}

Expr reordered(const Expr& x, const Op& resize, const Ints& order) {
  return x.transpose(order).apply(resize.reordered(order)).transpose(inverse(order));
}

// Towards a resize of the two spatial axes of an image, one step at a time.
Values resizeAsImage(Builder& b, const Node& node, const Refusal& refusal) {
  const Resize& resize = *node.as<Resize>();
  const Expr x(b, node.input());
  const int64_t rank = x->rank();
  const Ints axes = resize.resizedAxes(x->shape());
  if (axes.empty()) return x->element() == node.output()->element() ? Values{x} : Values();

  const Layout other = refusal.layout == Layout::ChannelsLast ? Layout::ChannelsFirst : Layout::ChannelsLast;
  if (rank == 4 && refusal.limit == Limit::Layout && std::ranges::includes(spatialAxes(other, rank), axes))
    return {reordered(x, resize, layoutChange(other, refusal.layout, rank))};
  if (rank > 2 && axes.front() > 1 && axes.back() == rank - 1)
    return {reordered(x, resize, layoutChange(Layout::ChannelsFirst, Layout::ChannelsLast, rank))};

  const int64_t last = axes.back();
  const int64_t first = contains(axes, last - 1) ? last - 1 : last;
  if (first != axes.front()) {
    if (resize.method != Method::Nearest && !isFloat(x->dtype())) return {};
    const Expr inner = x.apply(restricted(resize, x->shape(), sequence(first, rank)));
    return {inner.apply(restricted(resize, inner->shape(), sequence(0, first)))};
  }
  const std::vector<Ints> groups{sequence(0, first), sequence(first, last), {last}, sequence(last + 1, rank)};
  Shape image;
  for (const Ints& group : groups) image.push_back(elementCount(permuted(x->shape(), group)));
  if (image == x->shape()) return {};
  return {x.reshape(image).apply(node.op().regrouped(groups)).reshape(resize.shape)};
}

// Growing by whole factors only repeats runs of elements, and accelerators that lack Gather have Concat.
Values repeatNearest(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  constexpr int64_t mostCopies = 4;
  const Resize& resize = *node.as<Resize>();
  Expr y(b, node.input());
  if (resize.method != Method::Nearest || resize.coordinates == Coordinates::CropAndResize) return {};
  if (y->element() != node.output()->element()) return {};
  Ints axes = resize.resizedAxes(y->shape());
  std::ranges::reverse(axes);
  for (const int64_t axis : axes) {
    Shape shape = y->shape();
    const int64_t copies = shape[axis] == 0 ? 0 : floorDiv(resize.shape[axis], shape[axis]).valueOr(0);
    const Resize repeating = spelled(resize, {Coordinates::Asymmetric, Rounding::Floor});
    if (copies < 1 || copies > mostCopies || shape[axis] * copies != resize.shape[axis]) return {};
    if (!agreeAlong(b, resize, repeating, axis, shape[axis])) return {};
    const Expr runs =
        y.reshape({elementCount(part(shape, 0, axis + 1)), elementCount(part(shape, axis + 1, y->rank()))});
    shape[axis] = resize.shape[axis];
    y = concat(b, Values(copies, runs), 1).reshape(shape);
  }
  return {y};
}

Values gatherNearest(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Resize& resize = *node.as<Resize>();
  if (resize.method != Method::Nearest || resize.coordinates == Coordinates::CropAndResize) return {};
  if (node.input()->element() != node.output()->element()) return {};
  return {resizedByGathers({b, node.input()}, resize)};
}

// With one channel both orders are the same. Otherwise it is taken apart with the channels last, like its neighbours.
Values shuffleChannelsLast(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  DepthToSpace op = *node.as<DepthToSpace>();
  if (!op.channelMajor) return {};
  if (node.output()->dim(channelAxis(op.layout, 4)) != 1) return inLayout(b, node, Layout::ChannelsLast);
  op.channelMajor = false;
  return {b.add(op, node.inputs())};
}

}  // namespace

std::vector<Lowering> resamplingLowerings() {
  const OpKind* resize = &kindOf<Resize>;
  return {
      {"respell-resize", resize, Limit::Attribute, respell, true},
      {"resize-as-image", resize, Limit::Layout, resizeAsImage, true},
      {"resize-as-image", resize, Limit::Rank, resizeAsImage, true},
      {"repeat-nearest", resize, Limit::Op, repeatNearest, true},
      {"gather-nearest", resize, Limit::Any, gatherNearest, true},
      {"shuffle-channels-last", &kindOf<DepthToSpace>, Limit::Attribute, shuffleChannelsLast, true},
  };
}

}  // namespace ferry
