#include "formats/onnx/write/file_writer.h"

#include <algorithm>

#include "base/error.h"
#include "base/plan.h"
#include "formats/encodings/packing.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/source_op.h"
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

}  // namespace

FileWriter::FileWriter(const Model& model, const File* source, int64_t opset)
    : source(source), opset(opset), names(model), nodeNames_(model) {
  file_.model.set_ir_version(irVersionFor(opset));
  file_.model.set_producer_name("tensorferry");
  mainGraph().set_name("main");
  writeMetadata(model.annotations.metadata, file_.model);
  if (source) copyAnnotations();
}

void FileWriter::copyAnnotations() {
  const ModelProto& from = source->model;
  file_.payloads = source->payloads;  // kept nodes may hold tickets
  if (!from.graph().name().empty()) mainGraph().set_name(from.graph().name());
  for (const OperatorSetIdProto& import : from.opset_import()) domains_.emplace(import.domain(), import.version());
}

std::string FileWriter::initializer(GraphProto& graph, const Term& term, bool packsNibbles) {
  const Constant& constant = *term.constant();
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

  name = names.claim(term);
  TensorProto& tensor = *(isSmall ? graph : mainGraph()).add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(code);
  tensor.mutable_dims()->Add(constant.shape().begin(), constant.shape().end());
  tensor.set_raw_data(file_.payloads.add(isPacked ? packedNibbles(std::move(bytes)) : std::move(bytes)));
  return name;
}

NodeProto& FileWriter::addNode(GraphProto& graph, const Call& call) {
  NodeProto& node = *graph.add_node();
  node.set_op_type(call.isKept ? keptSourceOf(*call.node)->proto->op_type()
                               : std::string(call.op.substr(call.op.rfind('.') + 1)));
  if (node.op_type() != call.op) {
    node.set_domain(std::string(call.op.substr(0, call.op.size() - node.op_type().size() - 1)));
    domains_.emplace(node.domain(), call.isKept ? keptSourceOf(*call.node)->opset : 1);
    useDomain(node.domain());
  }
  node.set_name(nodeNames_.claim(call));
  written_.ops.push_back({std::string(call.op), node.name(), originOf(call)});
  return node;
}

void FileWriter::useDomain(const std::string& domain) { usedDomains_.insert(domain); }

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
  Written written = std::move(written_);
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
