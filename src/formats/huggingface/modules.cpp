#include "formats/huggingface/modules.h"

namespace ferry::huggingface {

TensorId Modules::input(std::string_view name, DType dtype, Shape shape) {
  const TensorId tensor = listing->add({.name = std::string(name), .declared = Type(dtype, std::move(shape))});
  listing->inputs.push_back({std::string(name), tensor});
  return tensor;
}

TensorId Modules::constant(const std::string& name, const Constant& value) {
  const auto [entry, isNew] = constants_.try_emplace(name);
  if (isNew) entry->second = listing->add({.name = name, .constant = value});
  return entry->second;
}

TensorId Modules::add(const char* op, const std::string& name, std::vector<TensorId> inputs, Function function) {
  const TensorId result = listing->add({.name = name});
  const auto translate = [function = std::move(function)](const Translation& t) {
    return Values{function(NodeContext(t))};
  };
  listing->nodes.push_back(
      {.name = name, .op = op, .inputs = std::move(inputs), .outputs = {result}, .translate = translate});
  return result;
}

}  // namespace ferry::huggingface
