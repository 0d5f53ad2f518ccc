// The text of a .param.
#pragma once

#include "formats/import/node_attributes.h"

namespace ferry::ncnn {

struct Layer {
  std::string type;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  NodeAttributes parameters;  // under the names of layers.h
};

bool startsWithMagic(std::string_view text);
std::vector<Layer> parseLayers(std::string_view text);

}  // namespace ferry::ncnn
