#include "formats/onnx/write/file_writer.h"

#include <algorithm>

#include "base/error.h"
#include "base/plan.h"
#include "formats/encodings/packing.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/tensors.h"

namespace ferry::onnx {
namespace {

constexpr int64_t smallConstant = 128;  // bytes
constexpr uint64_t largestMessage = INT32_MAX;
// Smaller tensors stay in the model, where shape inference can read them.
constexpr uint64_t smallestExternal = 1024;
constexpr uint64_t pageSize = 4096;  // so that runtimes can map the weights

void addEntry(google::protobuf::RepeatedPtrField<StringStringEntryProto>& entries, const std::string& key,
              const std::string& value) {
  StringStringEntryProto& entry = *entries.Add();
  entry.set_key(key);
  entry.set_value(value);
}

template <class Messages, class Predicate>
void eraseIf(Messages& messages, Predicate isDead) {
  const auto kept = std::stable_partition(messages.pointer_begin(), messages.pointer_end(),
                                          [&](const auto* message) { return !isDead(*message); });
  const auto count = static_cast<int>(kept - messages.pointer_begin());
  messages.DeleteSubrange(count, messages.size() - count);
}

}  // namespace

FileWriter::FileWriter(const Target& target, const Model& model, const File* source, int64_t opset)
    : target(target), model(model), source(source), opset(opset) {
  file_.model.set_ir_version(irVersionFor(opset));
  file_.model.set_producer_name("tensorferry");
  mainGraph().set_name("main");
  if (source) copyAnnotations();
}

void FileWriter::copyAnnotations() {
  const ModelProto& from = source->model;
  ModelProto& to = file_.model;
  file_.payloads = source->payloads;  // kept nodes may hold tickets
  if (from.has_domain()) to.set_domain(from.domain());
  if (from.has_model_version()) to.set_model_version(from.model_version());
  if (from.has_doc_string()) to.set_doc_string(from.doc_string());
  *to.mutable_metadata_props() = from.metadata_props();
  if (!from.graph().name().empty()) mainGraph().set_name(from.graph().name());
  if (from.graph().has_doc_string()) mainGraph().set_doc_string(from.graph().doc_string());
  *mainGraph().mutable_metadata_props() = from.graph().metadata_props();
  for (const OperatorSetIdProto& import : from.opset_import()) importDomain(import.domain(), import.version());
}

std::string FileWriter::initializer(GraphProto& graph, const Constant& constant, const std::string& wantedName,
                                    bool packsNibbles) {
  int32_t code = codeOf(constant.dtype());
  const bool isPacked = packsNibbles && constant.element().isQuantized() && constant.element().quantization->bits == 4;
  if (isPacked) code = constant.dtype() == DType::Int8 ? int4Code : uint4Code;
  SourcePtr bytes = constant.bytes();
  const auto [storage, view] = constant.identity();
  const bool isSmall = constant.byteCount() <= smallConstant;
  decltype(initializers_)::key_type key(storage, view, text(code));
  if (isSmall) key = {&graph, constant.shape(), text(code, " ", readString(*bytes, 0, bytes->size()))};
  const auto [entry, isNew] = initializers_.try_emplace(key, "", constant);
  std::string& name = entry->second.first;
  if (!isNew) return name;

  name = names.claim(wantedName.empty() ? "constant" : wantedName);
  TensorProto& tensor = *(isSmall ? graph : mainGraph()).add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(code);
  tensor.mutable_dims()->Add(constant.shape().begin(), constant.shape().end());
  tensor.set_raw_data(file_.payloads.add(isPacked ? packedNibbles(std::move(bytes)) : std::move(bytes)));
  return name;
}

NodeProto& FileWriter::addNode(GraphProto& graph, std::string_view op, const std::string& wantedName,
                               const Origin& origin) {
  NodeProto& node = *graph.add_node();
  node.set_op_type(std::string(op));
  node.set_name(nodeNames_.claim(wantedName));
  origins_[node.name()] = origin;
  return node;
}

void FileWriter::importDomain(const std::string& domain, int64_t version) { domains_.emplace(domain, version); }

// Every tensor of the file has its own name, so one walk backwards finds all that is used.
void FileWriter::sweep(GraphProto& graph, std::set<std::string>& used, std::vector<WrittenOp>& ops) {
  for (const ValueInfoProto& output : graph.output()) used.insert(output.name());
  const auto isUsed = [&](const std::string& name) { return !name.empty() && used.contains(name); };
  const auto isDead = [&](const NodeProto& node) { return std::ranges::none_of(node.output(), isUsed); };
  for (auto node = graph.mutable_node()->rbegin(); node != graph.mutable_node()->rend(); ++node) {
    if (isDead(*node)) continue;
    for (AttributeProto& attribute : *node->mutable_attribute())
      if (attribute.has_g()) sweep(*attribute.mutable_g(), used, ops);
    used.insert(node->input().begin(), node->input().end());
    usedDomains_.emplace(domainOf(node->domain()));
    ops.push_back({qualified(domainOf(node->domain()), node->op_type()), node->name(), origins_[node->name()]});
  }
  eraseIf(*graph.mutable_node(), isDead);
  eraseIf(*graph.mutable_initializer(), [&](const TensorProto& tensor) { return !isUsed(tensor.name()); });
  eraseIf(*graph.mutable_value_info(), [&](const ValueInfoProto& info) { return !isUsed(info.name()); });
}

SourcePtr FileWriter::moveWeightsOut(const std::string& location) {
  auto data = std::make_shared<Plan>();
  for (TensorProto& tensor : *mainGraph().mutable_initializer()) {
    const SourcePtr bytes = file_.payloads.get(tensor.raw_data());
    if (bytes->size() < smallestExternal) continue;
    data->appendZeros((pageSize - (data->size() % pageSize)) % pageSize);
    tensor.clear_raw_data();
    tensor.set_data_location(TensorProto::EXTERNAL);
    addEntry(*tensor.mutable_external_data(), "location", location);
    addEntry(*tensor.mutable_external_data(), "offset", text(data->size()));
    addEntry(*tensor.mutable_external_data(), "length", text(bytes->size()));
    data->append(bytes);
  }
  return data;
}

Written FileWriter::finish(const std::string& outputName) {
  Written written;
  std::set<std::string> used;
  sweep(mainGraph(), used, written.ops);
  std::ranges::reverse(written.ops);
  domains_[""] = opset;
  for (const auto& [domain, version] : domains_) {
    if (!domain.empty() && !usedDomains_.contains(domain)) continue;
    OperatorSetIdProto& import = *file_.model.add_opset_import();
    import.set_domain(domain);
    import.set_version(version);
  }

  written.files = {{outputName, file_.payloads.serialize(file_.model)}};
  if (written.files[0].content->size() <= largestMessage) return written;
  const std::string dataName = outputName + ".data";
  written.files.push_back({dataName, moveWeightsOut(dataName)});
  written.files[0].content = file_.payloads.serialize(file_.model);
  if (written.files[0].content->size() > largestMessage)
    fail(ErrorCode::TooLarge, "even without its weights the model is larger than the 2 GB that an ONNX file can hold");
  return written;
}

}  // namespace ferry::onnx
