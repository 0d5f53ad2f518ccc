// How a model's layers are connected, and what its inputs and outputs are.
#pragma once

#include "formats/keras/layer.h"

namespace ferry::keras {

struct WiredCall {
  const Layer* layer;
  int64_t number;  // among the calls of its layer
  Arguments arguments;
  size_t outputCount = 1;
};

// Of a functional model. Here every layer's calls count from 0, and each call comes after those whose results it uses.
struct Connections {
  std::vector<TensorReference> inputs;
  std::vector<WiredCall> calls;
  std::vector<TensorReference> outputs;
};

Connections connectionsOf(const Layer& model, const Version& version);

struct ModelInput {
  std::string name;
  Type type;
};

std::vector<ModelInput> inputsOf(const Layer& model);
std::vector<std::string> outputNamesOf(const Layer& model, size_t count);

}  // namespace ferry::keras
