#include "formats/mnn/int8_bias.h"

#include <cmath>
#include <numeric>

namespace ferry::mnn {
namespace {

Constant shifted(const Int8Bias& layer, const Constant& bias, double sign) {
  Constant integers = bias.relabelled(DType::Int32);
  if (layer.inputZeroPoint == 0 && layer.resultZeroPoint == 0) return integers;
  const auto all = [layer, integers, sign](int64_t /*begin*/, int64_t /*end*/) {
    std::vector<double> numbers = integers.reals();
    const SourcePtr weights = layer.weights.bytes();
    const Tensor row(DType::Int8, {layer.weights.count() / integers.count()});
    for (size_t output = 0; output < numbers.size(); ++output) {
      weights->read(uint64_t{output} * row.bytes().size(), row.bytes());
      const int64_t sum = std::accumulate(row.as<int8_t>().begin(), row.as<int8_t>().end(), int64_t{0});
      numbers[output] += sign * (std::round(static_cast<double>(layer.resultZeroPoint) / layer.scales[output]) -
                                 static_cast<double>(layer.inputZeroPoint * sum));
    }
    return Tensor::ofReals(DType::Float64, integers.shape(), numbers).converted(DType::Int32);
  };
  return Constant::computed(DType::Int32, integers.shape(), all, /*inSlabs=*/false);
}

}  // namespace

Constant Int8Bias::stored(const Constant& plain) const { return shifted(*this, plain, 1); }

Constant Int8Bias::plain(const Constant& stored) const { return shifted(*this, stored, -1); }

}  // namespace ferry::mnn
