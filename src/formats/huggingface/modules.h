// The folder has no graph, so we list one: a node for each of transformers' modules, under that module's name.
#pragma once

#include <map>

#include "formats/import/node_context.h"

namespace ferry::huggingface {

class Modules {
 public:
  using Function = std::function<Expr(const NodeContext&)>;

  explicit Modules(std::string key) { listing->name = std::move(key); }

  TensorId input(std::string_view name, DType dtype, Shape shape);
  void output(std::string_view name, TensorId tensor) { listing->outputs.push_back({std::string(name), tensor}); }
  // One tensor for each name.
  TensorId constant(const std::string& name, const Constant& value);
  TensorId add(const char* op, const std::string& name, std::vector<TensorId> inputs, Function function);

  const std::shared_ptr<Listing> listing = std::make_shared<Listing>();

 private:
  std::map<std::string, TensorId> constants_;
};

}  // namespace ferry::huggingface
