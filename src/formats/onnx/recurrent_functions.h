// ONNX's names for the functions of a recurrent layer.
#pragma once

#include <array>
#include <string_view>

namespace ferry::onnx {

struct RecurrentFunction {
  std::string_view name;
  int parameters = 0;  // it takes the next entry of activation_alpha, and with 2 also of activation_beta
  double alpha = 0;    // the defaults
  double beta = 0;
};

// In the order of Recurrent::Function.
constexpr std::array<RecurrentFunction, 11> recurrentFunctions{{{"Sigmoid"},
                                                                {"Tanh"},
                                                                {"Relu"},
                                                                {"Affine", 2, 1, 0},
                                                                {"LeakyRelu", 1, 0.01},
                                                                {"ThresholdedRelu", 1, 1},
                                                                {"ScaledTanh", 2, 1, 1},
                                                                {"HardSigmoid", 2, 0.2, 0.5},
                                                                {"Elu", 1, 1},
                                                                {"Softsign"},
                                                                {"Softplus"}}};

}  // namespace ferry::onnx
