#include "formats/pytorch/call.h"

#include "base/error.h"
#include "base/words.h"
#include "formats/import/place.h"
#include "formats/pytorch/ops/table.h"

namespace ferry::pytorch {
namespace {

constexpr int64_t keywordKind = 2;

constexpr HarmlessAttributes harmless[] = {
    // A result has the type that the graph records for it, and only values count: not where or how they are stored.
    {"", "dtype device layout memory_format pin_memory non_blocking"},
    // For training, and for choosing a kernel.
    {"", "momentum cudnn_enabled cudnn_enable scale_grad_by_freq sparse sparse_grad"},
    {"embedding", "padding_idx"},
    {"cdist _cdist_forward", "compute_mode"},
    {"einsum", "path"},
    {"empty_strided new_empty_strided empty_permuted", "stride physical_layout"},
    {"expand", "implicit"},
    {"isin", "assume_unique"},
    {"to", "copy"},
    {"_trilinear", "unroll_dim"},
    {"_softmax _log_softmax", "half_to_float"},
    // Our results are always sorted, and stably.
    {"sort argsort topk", "stable sorted"},
    // These repeat what the operands' shapes say.
    {"native_group_norm", "N C HxW"},
    {"repeat_interleave", "output_size"},
};

DType numberTypeIn(std::string_view kind) {
  if (kind.contains("float")) return DType::Float64;
  return kind.contains("bool") ? DType::Bool : DType::Int64;
}

// `kind` is the key of the union that holds the value, such as "as_sym_ints".
void addItems(std::vector<Item>& items, const Json& value, std::string_view kind, const Metas& metas) {
  if (value.kind == Json::Array) {
    for (const Json& element : value.items) addItems(items, element, kind, metas);
  } else if (kind.starts_with("as_tensor")) {
    const Json& name = value["name"];
    const auto meta = metas.find(name.raw);
    if (meta == metas.end()) invalid("the tensor ", name.raw, " has no type");
    items.push_back({Item::Tensor, dtypeIn(*meta->second), &name, meta->second});
  } else if (const Json* symbol = value.find("as_name")) {
    items.push_back({Item::Symbol, numberTypeIn(kind), symbol});
  } else if (kind.empty() || kind.starts_with("as_sym_") || kind.starts_with("as_optional_")) {
    if (value.chosen().key.empty()) invalid("an argument does not say its kind");
    addItems(items, value.chosen(), value.chosen().key, metas);
  } else if (hasWord("as_int as_ints as_float as_floats as_bool as_bools", kind)) {
    items.push_back({Item::Number, numberTypeIn(kind), &value});
  } else if (kind == "as_string" || kind == "as_graph") {
    items.push_back({kind == "as_string" ? Item::Text : Item::Graph, DType::Other, &value});
  } else {
    items.push_back({kind == "as_none" ? Item::None : Item::Other, DType::Other, &value});
  }
}

// "torch.ops.aten.add_.Tensor" is "add_". Overloads differ in their arguments' names, which the rows go by.
std::string_view opIn(std::string_view target) {
  constexpr std::string_view registered = "torch.ops.";
  constexpr std::string_view aten = "aten.";
  if (!target.starts_with(registered)) return target;
  target.remove_prefix(registered.size());
  target = target.substr(0, target.find('.', target.find('.') + 1));
  return target.starts_with(aten) ? target.substr(aten.size()) : target;
}

// "add_" is "add" and "__iand__" is "__and__". Any other op stays.
std::string functionalFormOf(const std::string& op) {
  if (op.starts_with("__")) return op.starts_with("__i") ? text("__", op.substr(3)) : op;
  return op.ends_with('_') && !op.contains('.') ? op.substr(0, op.size() - 1) : op;
}

// The innermost module's path, from "key,path,class;key,path,class".
std::string_view moduleIn(const Json& stack) {
  const std::string_view withoutClass = stack.raw.substr(0, stack.raw.rfind(','));
  return withoutClass.substr(withoutClass.rfind(',') + 1);
}

// The innermost frame outside PyTorch itself, as "resnet.py:92", from lines like: File \"PATH\", line 92, in forward
std::string lineIn(const Json& trace) {
  constexpr std::string_view joint = R"(\", line )";
  const std::string_view frames = trace.raw;
  for (size_t end = frames.rfind(joint); end != std::string_view::npos && end > 0; end = frames.rfind(joint, end - 1)) {
    const std::string_view path = frames.substr(0, end).substr(frames.rfind('"', end) + 1);
    if (path.contains("/torch/") || path.contains(R"(\\torch\\)")) continue;
    const std::string_view rest = frames.substr(end + joint.size());
    return text(path.substr(path.find_last_of("/\\") + 1), ":", rest.substr(0, rest.find(',')));
  }
  return "";
}

void addItem(NodeAttribute& attribute, const Item& item) {
  if (item.kind != Item::Number)
    attribute.texts.emplace_back(item.kind == Item::None    ? "None"
                                 : item.kind == Item::Graph ? (*item.json)["name"].raw
                                                            : item.json->raw);
  else if (item.dtype == DType::Bool)
    attribute.addFlag(item.json->flag());
  else if (item.dtype == DType::Int64)
    attribute.integers.push_back(item.json->integer());
  else
    attribute.reals.push_back(item.json->real());
}

bool isNone(const Argument& argument) {
  return !argument.isList && (argument.items.empty() || argument.items[0].kind == Item::None);
}

}  // namespace

const Json& metaOf(const Item& item) {
  if (!item.meta) invalid("it has another value where a tensor should be");
  return *item.meta;
}

Metas metasOf(const Json& graph) {
  Metas metas;
  for (const Json& meta : graph["tensor_values"].items) metas[meta.key] = &meta;
  return metas;
}

std::vector<Item> itemsOf(const Json& argument, const Metas& metas, std::string_view kind) {
  std::vector<Item> items;
  addItems(items, argument, kind, metas);
  return items;
}

Call::Call(std::shared_ptr<const Program> program, const Json& node, const Metas& metas)
    : program(std::move(program)),
      op(opIn(node["target"].raw)),
      results(itemsOf(node["outputs"], metas)),
      metadata_(&node["metadata"]) {
  const std::string functional = functionalFormOf(op);
  row = rowFor(functional);
  // An op like squeeze_ changes no element, and later nodes name its result.
  isInPlace = functional != op && (!row || row->sharing == Sharing::Never);
  for (const Json& input : node["inputs"].items) {
    const Json* kind = input.find("kind");
    Argument& argument =
        arguments.emplace_back(input["name"].string(), itemsOf(input["arg"], metas),
                               input["arg"].chosen().kind == Json::Array, kind && kind->integer() == keywordKind);
    if (argument.name.empty()) argument.name = text("#", arguments.size());
    for (Item& item : argument.items) {
      item.operand = operands.size();
      if (item.isComputed()) operands.push_back(item);
    }
  }
}

const Argument* Call::find(std::string_view name) const {
  for (const Argument& argument : arguments)
    if (argument.name == name) return isNone(argument) ? nullptr : &argument;
  return nullptr;
}

NodeAttributes Call::attributes() const {
  NodeAttributes all;
  for (const Argument& argument : arguments) {
    if (isNone(argument)) continue;
    NodeAttribute& attribute = all.add(argument.name);
    attribute.isList = argument.isList;
    for (const Item& item : argument.items) addItem(attribute, item);
  }
  const Json* stack = metadata_->find("nn_module_stack");
  const Json* trace = metadata_->find("stack_trace");
  const std::string_view module = stack ? moduleIn(*stack) : "";
  const std::string line = trace ? lineIn(*trace) : "";
  addPlace(all, text(module, module.empty() || line.empty() ? "" : " at ", line));
  all.excuse(functionalFormOf(op), harmless);
  return all;
}

}  // namespace ferry::pytorch
