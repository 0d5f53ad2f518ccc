#include "formats/mnn/read/bytes.h"

#include "formats/mnn/data_types.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/shaping.h"

namespace ferry::mnn {
namespace {

// The element in which bytes of that type stand for the same numbers.
Element elementOfBytes(DType dtype, const Element& coded) {
  const Quantization& grid = *coded.quantization;
  return {dtype, {grid.scales, {grid.zeroPoints[0] - codeOfZero(dtype)}}};
}

// The writer may have the kernel work in another shape.
const Node* producerBeforeReshapes(const Value* x) {
  while (x->producedBy<Reshape>()) x = x->producer()->input();
  return x->producer();
}

}  // namespace

Value* codedBytes(const Expr& floats, int64_t zeroPoint, const Element& coded) {
  const Node* cast = producerBeforeReshapes(floats);
  if (!cast || !cast->is<Cast>()) return nullptr;
  const Expr bytes(floats.builder(), cast->input());
  if (!isByte(bytes->dtype()) || zeroPoint != codeOfZero(bytes->dtype())) return nullptr;
  const Expr labelled = bytes.apply(Reinterpret{elementOfBytes(bytes->dtype(), coded)}).reshape(floats->shape());
  return labelled->element() == coded ? labelled : labelled.apply(Quantize{coded});
}

Value* decodedBytes(const Expr& floats, DType to) {
  const Node* decoding = producerBeforeReshapes(floats);
  if (!isByte(to) || !decoding || !decoding->is<Dequantize>()) return nullptr;
  Expr coded(floats.builder(), decoding->input());
  if (coded->element() != Element(DType::Int8, {{1}, {codeOfZero(to)}})) return nullptr;
  if (coded->producedBy<Reinterpret>() && coded->producer()->input()->element().isPerTensor())
    coded = {floats.builder(), coded->producer()->input()};
  const Expr labelled = to == DType::Int8 ? coded : coded.apply(Quantize{elementOfBytes(to, coded->element())});
  return labelled.reshape(floats->shape()).apply(Reinterpret{to});
}

}  // namespace ferry::mnn
