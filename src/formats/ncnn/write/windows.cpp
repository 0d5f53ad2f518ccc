#include "formats/ncnn/write/windows.h"

#include <array>

#include "formats/ncnn/write/spelling.h"

namespace ferry::ncnn {
namespace {

struct AxisNames {
  std::string_view kernel, stride, dilation, before, after;
};

// From the last axis on.
constexpr std::array<AxisNames, 3> names{{{"kernel_w", "stride_w", "dilation_w", "pad_left", "pad_right"},
                                          {"kernel_h", "stride_h", "dilation_h", "pad_top", "pad_bottom"},
                                          {"kernel_d", "stride_d", "dilation_d", "pad_front", "pad_behind"}}};

constexpr int64_t idle = -1;

// Along these of its axes, where `idle` is a new one along which nothing slides.
Sliding along(Sliding sliding, const Ints& axes) {
  const auto pick = [&](Ints& list, int64_t neutral) {
    Ints picked;
    for (const int64_t axis : axes) picked.push_back(axis == idle ? neutral : list[axis]);
    list = picked;
  };
  for (Ints* list : {&sliding.kernel, &sliding.window.strides, &sliding.window.dilations}) pick(*list, 1);
  for (Ints* list : {&sliding.window.padBefore, &sliding.window.padAfter}) pick(*list, 0);
  return sliding;
}

bool isIdle(const Sliding& sliding, size_t axis) {
  const Window& window = sliding.window;
  return sliding.kernel[axis] == 1 && window.strides[axis] == 1 && window.padBefore[axis] == 0 &&
         window.padAfter[axis] == 0;
}

// The planes of a volume as one tall image. Each has its own padding, and the windows that span two are cut out.
Term* slideOverPlanes(Speller& out, Term* x, const Mat& result, Sliding sliding, double fill, const AddLayer& add) {
  const Mat mat = matOf(x);
  const Shape volume = mat.item();
  const Shape wanted = result.item();
  Window& window = sliding.window;
  const int64_t stride = window.strides[0];
  const int64_t rows = ceilDiv(volume[2] + window.padBefore[0] + window.padAfter[0], stride).value();
  const int64_t height = rows * stride;
  if (height != volume[2].value())
    x = layer(
        out, mat.withItem({volume[0], volume[1], height, volume[3]}), "Padding", {x},
        {{"top", window.padBefore[0]}, {"bottom", height - window.padBefore[0] - volume[2].value()}, {"value", fill}});
  window.padBefore[0] = 0;
  window.padAfter[0] = std::max<int64_t>(window.reach(0, sliding.kernel[0]) - stride, 0);
  Term* y = add(reshaped(out, x, mat.withItem({volume[0], volume[1] * height, volume[3]})),
                result.withItem({wanted[0], wanted[1] * rows, wanted[3]}), sliding);
  return crop(out, reshaped(out, y, result.withItem({wanted[0], wanted[1], rows, wanted[3]})), Shape(4, 0), wanted);
}

}  // namespace

Sliding::Sliding(const Node& node, Window given, Ints kernelSizes)
    : window(std::move(given)), kernel(std::move(kernelSizes)) {
  if (!window.same) return;
  Shape before;
  Shape after;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const auto [first, last] = window.padding(axis, node.input()->shape()[axis + 2], kernel[axis]);
    before.push_back(first);
    after.push_back(last);
  }
  if (!isStatic(joined(before, after))) return;
  window = {window.strides, window.dilations, fixedSizes(before), fixedSizes(after)};
}

Attributes Sliding::attributes(bool hasDilations) const {
  Attributes attributes;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const AxisNames& name = names.at(kernel.size() - 1 - axis);
    attributes.emplace_back(name.kernel, kernel[axis]);
    attributes.emplace_back(name.stride, window.strides[axis]);
    if (hasDilations) attributes.emplace_back(name.dilation, window.dilations[axis]);
    if (window.same) continue;
    attributes.emplace_back(name.before, std::max<int64_t>(window.padBefore[axis], 0));
    attributes.emplace_back(name.after, std::max<int64_t>(window.padAfter[axis], 0));
  }
  return attributes;
}

Term* slide(Speller& out, const Node& node, Term* x, Sliding sliding, std::optional<double> fill, const AddLayer& add) {
  const Shape& from = node.input()->shape();
  const Shape& to = node.output()->shape();
  const auto on = [&](const Shape& item, const Shape& resultItem, const Sliding& how) {
    return add(reshaped(out, x, batchOf(from[0], item)), batchOf(from[0], resultItem), how);
  };
  const int64_t rank = std::ssize(from);
  if (rank == 3) return on({from[1], 1, from[2]}, {to[1], 1, to[2]}, along(sliding, {idle, 0}));
  if (rank == 5 && isIdle(sliding, 1) && isIdle(sliding, 2))
    return on({from[1], from[2], from[3] * from[4]}, {to[1], to[2], to[3] * to[4]}, along(sliding, {0, idle}));
  if (rank == 5 && isIdle(sliding, 0) && fill && from[3].isStatic() && !sliding.window.same)
    return slideOverPlanes(out, reshaped(out, x, batchOf(from[0], part(from, 1, rank))),
                           batchOf(from[0], part(to, 1, rank)), along(sliding, {1, 2}), *fill, add);
  return on(part(from, 1, rank), part(to, 1, rank), sliding);
}

}  // namespace ferry::ncnn
