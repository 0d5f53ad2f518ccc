#include "formats/tflite/read/reading.h"

#include <array>

#include "ops/conversion.h"

namespace ferry::tflite {

const schema::Tensor& Operator::inputTensor(size_t index) const {
  return *itemAt(graph->tensors(), itemAt(table->inputs(), static_cast<int64_t>(index), "input"), "tensor");
}

const schema::Tensor& Operator::outputTensor(size_t index) const {
  return *itemAt(graph->tensors(), itemAt(table->outputs(), static_cast<int64_t>(index), "output"), "tensor");
}

const void* Operator::emptyTable() {
  // A vtable that gives its own size and the table's, then the table's distance from it.
  alignas(int32_t) static constexpr std::array<uint16_t, 4> words{4, 4, 4, 0};
  return &words[2];
}

Expr Reading::plain(size_t index) const {
  const Expr x = (*this)[index];
  return x->isQuantized() ? x.apply(Reinterpret{x->dtype()}) : x;
}

OperatorReaders standardReaders() {
  OperatorReaders all;
  for (const auto group : {elementwiseReaders, shapeReaders, indexingReaders, reductionReaders, layerReaders,
                           recurrentReaders, controlReaders})
    for (const OperatorReader& reader : group()) all.push_back(reader);
  return all;
}

// Most kernels that are told to apply a TANH silently skip it.
Expr activated(const Expr& x, schema::Activation activation) {
  const std::optional<Clamp> range = clampOf(activation);
  if (!range) unsupported("runtimes disagree about its fused activation, ", schema::EnumNameActivation(activation));
  return x.clip(*range);
}

Values withActivation(const Reading& n, const Op& core, const Values& inputs, schema::Activation activation) {
  const std::optional<Clamp> range = clampOf(activation);
  return {range ? n.b.add(withActivation(core, *range), inputs) : activated(n[0], activation)};
}

}  // namespace ferry::tflite
