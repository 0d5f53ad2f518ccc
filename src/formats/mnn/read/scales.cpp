#include "formats/mnn/read/scales.h"

#include <algorithm>
#include <cmath>

#include "base/words.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::mnn {
namespace {

// See _supportQuant in CPUBackend.cpp.
bool hasInt8Kernel(const Reading& n) {
  const fb::Op& op = *n.site.op;
  if (const auto* unary = op.parameter_as_UnaryOp()) return unary->int8_table() != nullptr;
  const std::string_view name = fb::EnumNameKind(op.kind());
  if (hasWord("Convolution ConvolutionDepthwise", name)) return n.has(1) && n[1]->isQuantized();
  return hasWord("BinaryOp Interp LayerNorm PReLU Scale Softmax", name);
}

// Null if it has none that can be used.
const fb::TensorScale* scaleOf(const Tags& tags, TensorId tensor) {
  const auto found = tags.scales.find(tensor);
  if (found == tags.scales.end()) return nullptr;
  const fb::TensorScale& given = *found->second;
  return std::isnormal(given.scale()) && given.scale() > 0 && std::abs(given.zero_point()) <= -INT8_MIN ? &given
                                                                                                        : nullptr;
}

Expr rounded(Expr x, const fb::TensorScale& grid) {
  const double scale = grid.scale();
  const int64_t zeroPoint = std::min<int64_t>(std::lround(grid.zero_point()), INT8_MAX);
  const Element element(DType::Int8, {{scale}, {zeroPoint}});
  if (x->producedBy<Dequantize>() && x->producer()->input()->element() == element) return x;
  // A symmetric range lacks only the lowest code, which is no more than a rounding.
  if (grid.min() > -INT8_MAX || grid.max() < INT8_MAX)
    x = x.clip({(grid.min() - grid.zero_point()) * scale, (grid.max() - grid.zero_point()) * scale});
  return x.apply(Quantize{element}).apply(Dequantize());
}

}  // namespace

Values respellWithScales(const Respelling& row, const Reading& n) {
  const Site& site = n.site;
  const fb::TensorScale* result = n.outputCount == 1 ? scaleOf(*site.tags, site.wiring.outputs[0]) : nullptr;
  const auto hasScale = [&](int32_t tensor) { return scaleOf(*site.tags, tensor) != nullptr; };
  const auto& stored = itemsOf(site.op->inputs());
  if (!result || !hasInt8Kernel(n) || !std::all_of(stored.begin(), stored.end(), hasScale)) return respell(row.read, n);

  Values operands = n.inputs();
  for (size_t slot = 0; slot < operands.size(); ++slot)
    if (const fb::TensorScale* grid = scaleOf(*site.tags, site.wiring.inputs[slot]); grid && isFloat(n[slot]->dtype()))
      operands[slot] = rounded(n[slot], *grid);
  const Expr y(n.b, respell(row.read, n.with(operands, row.variant)).at(0));
  return {isFloat(y->dtype()) ? rounded(y, *result) : y};
}

}  // namespace ferry::mnn
