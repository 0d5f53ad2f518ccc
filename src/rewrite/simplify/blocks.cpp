// Raises the moves between depth and space that exporters write as Reshape, Transpose, Reshape.
#include <algorithm>
#include <array>

#include "ops/formulas/expr.h"
#include "ops/resampling.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

struct Form {
  std::string_view axes;  // that are transposed: batch, channels, height, width, and the row and column in a block
  std::array<int64_t, 6> permutation;
  Layout layout;
  bool movesToSpace;
};

constexpr auto forms = std::to_array<Form>({
    {"ncyxhw", {0, 1, 4, 2, 5, 3}, Layout::ChannelsFirst, true},
    {"nyxchw", {0, 3, 4, 1, 5, 2}, Layout::ChannelsFirst, true},
    {"nhwyxc", {0, 1, 3, 2, 4, 5}, Layout::ChannelsLast, true},
    {"nchywx", {0, 3, 5, 1, 2, 4}, Layout::ChannelsFirst, false},
    {"nhywxc", {0, 1, 3, 2, 4, 5}, Layout::ChannelsLast, false},
});

std::optional<Op> opFor(const Form& form, const Node& transpose, const Shape& operand, const Shape& result) {
  if (!std::ranges::equal(form.permutation, transpose.as<Transpose>()->permutation)) return std::nullopt;
  const auto size = [&](char axis) { return transpose.input()->shape()[form.axes.find(axis)]; };
  const int64_t block = size('y').valueOr(0);
  if (block < 2 || size('x') != block) return std::nullopt;
  const Shape deep = imageShape(form.layout, size('n'), size('c') * block * block, {size('h'), size('w')});
  const Shape wide = imageShape(form.layout, size('n'), size('c'), {size('h') * block, size('w') * block});
  if (operand != (form.movesToSpace ? deep : wide) || result != (form.movesToSpace ? wide : deep)) return std::nullopt;
  if (!form.movesToSpace) return SpaceToDepth{form.layout, block};
  return DepthToSpace{form.layout, block, form.axes.find('c') < form.axes.find('y')};
}

}  // namespace

std::vector<Simplification> blocksSimplifications() {
  const Capture x, moved;
  return {{"raise-block-move", op<Reshape>(as(moved, op<Transpose>(op<Reshape>(x)))),
           [=](const Match& m, Builder& b) -> Rewritten {
             for (const Form& form : forms)
               if (const auto whole = opFor(form, m.node(moved), m[x]->shape(), m.root().output()->shape()))
                 return b.add(*whole, {m[x]});
             return {};
           }}};
}

}  // namespace ferry
