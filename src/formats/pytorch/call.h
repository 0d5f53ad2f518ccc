// One node of a program's graph, with its arguments and results taken apart.
#pragma once

#include "formats/pytorch/program.h"

namespace ferry::pytorch {

struct Row;

// An argument or a result, or one element of a list of them.
struct Item {
  // A symbol is a number that the graph computes, mostly from sizes.
  enum Kind : uint8_t { None, Tensor, Symbol, Number, Text, Graph, Other };

  bool isComputed() const { return kind == Tensor || kind == Symbol; }
  std::string_view name() const { return json->raw; }  // of one that is computed

  Kind kind = None;
  DType dtype = DType::Other;  // of a number: int64, float64 or bool
  const Json* json = nullptr;
  const Json* meta = nullptr;  // of a tensor
  size_t operand = 0;          // of a computed argument: its place among the node's inputs
};

// Of an item that must be a tensor.
const Json& metaOf(const Item& item);

struct Argument {
  std::string name;
  std::vector<Item> items;
  bool isList = false;
  bool isKeyword = false;
};

// The types of one graph's tensors, by name.
using Metas = std::map<std::string_view, const Json*>;
Metas metasOf(const Json& graph);
// The items of one of the schema's Arguments, or of a list of them. `kind` is for a value that is not in such a union.
std::vector<Item> itemsOf(const Json& argument, const Metas& metas, std::string_view kind = "");

struct Call {
  Call(std::shared_ptr<const Program> program, const Json& node, const Metas& metas);

  // Null for one that is left out or None.
  const Argument* find(std::string_view name) const;
  // Every argument, tensors too, so that a row must consume them all.
  NodeAttributes attributes() const;

  std::shared_ptr<const Program> program;  // which the items point into
  std::string op;                          // without its overload, and without "aten.": "add_", "torchvision.nms"
  const Row* row = nullptr;                // null for an op that we do not know
  bool isInPlace = false;
  std::vector<Argument> arguments;
  std::vector<Item> operands;  // the computed items of the arguments
  std::vector<Item> results;
  std::vector<std::shared_ptr<Listing>> subgraphs;

 private:
  const Json* metadata_;
};

}  // namespace ferry::pytorch
