#include "formats/onnx/file.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/tensors.h"

namespace ferry::onnx {
namespace {

using protobuf::Route;
using Nodes = google::protobuf::RepeatedPtrField<NodeProto>;

enum Message : uint8_t { InModel, InFunction, InGraph, InNode, InAttribute, InSparseTensor, InTensor };
constexpr std::array routes{
    Route{InModel, ModelProto::kGraphFieldNumber, InGraph},
    Route{InModel, ModelProto::kFunctionsFieldNumber, InFunction},
    Route{InFunction, FunctionProto::kNodeFieldNumber, InNode},
    Route{InFunction, FunctionProto::kAttributeProtoFieldNumber, InAttribute},
    Route{InGraph, GraphProto::kNodeFieldNumber, InNode},
    Route{InGraph, GraphProto::kInitializerFieldNumber, InTensor},
    Route{InGraph, GraphProto::kSparseInitializerFieldNumber, InSparseTensor},
    Route{InNode, NodeProto::kAttributeFieldNumber, InAttribute},
    Route{InAttribute, AttributeProto::kTFieldNumber, InTensor},
    Route{InAttribute, AttributeProto::kGFieldNumber, InGraph},
    Route{InAttribute, AttributeProto::kSparseTensorFieldNumber, InSparseTensor},
    Route{InSparseTensor, SparseTensorProto::kValuesFieldNumber, InTensor},
    Route{InSparseTensor, SparseTensorProto::kIndicesFieldNumber, InTensor},
    Route{InTensor, TensorProto::kRawDataFieldNumber, Route::bytes},
    Route{InTensor, TensorProto::kFloatDataFieldNumber, Route::fixed32},
    Route{InTensor, TensorProto::kDoubleDataFieldNumber, Route::fixed64},
};

uint64_t byteCountIn(const std::string& digits) {
  uint64_t count = 0;
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, count);
  if (result.ec != std::errc() || result.ptr != end) invalid("external data has the offset or length ", digits);
  return count;
}

// As Constant nodes, strings and their like are refused or kept like any node that we cannot respell.
void moveUnreadableInitializers(GraphProto& graph) {
  auto& tensors = *graph.mutable_initializer();
  for (int i = tensors.size() - 1; i >= 0; --i) {
    if (isReadable(tensors[i])) continue;
    NodeProto& node = *graph.add_node();
    node.set_op_type("Constant");
    node.add_output(tensors[i].name());
    AttributeProto& value = *node.add_attribute();
    value.set_name("value");
    value.set_type(AttributeProto::TENSOR);
    value.mutable_t()->Swap(&tensors[i]);
    tensors.DeleteSubrange(i, 1);
    std::rotate(graph.mutable_node()->pointer_begin(), graph.mutable_node()->pointer_end() - 1,
                graph.mutable_node()->pointer_end());
  }
}

// Leaves each tensor's payload in `raw_data`, wherever the file has it.
class PayloadResolver {
 public:
  PayloadResolver(const ModelFile& source, protobuf::Payloads& payloads) : source_(source), payloads_(payloads) {}

  void resolve(GraphProto& graph) {
    for (TensorProto& tensor : *graph.mutable_initializer()) resolve(tensor);
    for (SparseTensorProto& tensor : *graph.mutable_sparse_initializer()) resolve(tensor);
    resolve(*graph.mutable_node());
    moveUnreadableInitializers(graph);
  }

  void resolve(FunctionProto& function) {
    for (AttributeProto& attribute : *function.mutable_attribute_proto()) resolve(attribute);
    resolve(*function.mutable_node());
  }

 private:
  void resolve(Nodes& nodes) {
    for (NodeProto& node : nodes)
      for (AttributeProto& attribute : *node.mutable_attribute()) resolve(attribute);
  }

  void resolve(AttributeProto& attribute) {
    if (attribute.has_t()) resolve(*attribute.mutable_t());
    if (attribute.has_g()) resolve(*attribute.mutable_g());
    if (attribute.has_sparse_tensor()) resolve(*attribute.mutable_sparse_tensor());
  }

  void resolve(SparseTensorProto& tensor) {
    resolve(*tensor.mutable_values());
    resolve(*tensor.mutable_indices());
  }

  void resolve(TensorProto& tensor) {
    if (tensor.data_location() == TensorProto::EXTERNAL)
      tensor.set_raw_data(payloads_.add(external(tensor)));
    else if (!tensor.has_raw_data() && !tensor.float_data().empty())
      tensor.set_raw_data(payloads_.add(payloads_.get(tensor.float_data())));
    else if (!tensor.has_raw_data() && !tensor.double_data().empty())
      tensor.set_raw_data(payloads_.add(payloads_.get(tensor.double_data())));
    tensor.clear_float_data();
    tensor.clear_double_data();
    tensor.clear_data_location();
    tensor.clear_external_data();
  }

  SourcePtr external(const TensorProto& tensor) const {
    std::string location;
    uint64_t offset = 0;
    uint64_t length = storedSize(tensor);
    for (const StringStringEntryProto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset") offset = byteCountIn(entry.value());
      if (entry.key() == "length") length = byteCountIn(entry.value());
    }
    if (location.empty()) invalid("the tensor ", tensor.name(), " has external data, but names no file");
    const SourcePtr file = source_.companion(location);
    if (offset > file->size() || length > file->size() - offset)
      invalid(location, " is truncated: it has ", file->size(), " bytes, and the tensor ", tensor.name(), " needs ",
              length, " at offset ", offset);
    return rangeOf(file, offset, length);
  }

  const ModelFile& source_;
  protobuf::Payloads& payloads_;
};

}  // namespace

File::File() : payloads(routes) {}

std::shared_ptr<const File> openFile(const ModelFile& source) {
  auto file = std::make_shared<File>();
  ModelProto& model = file->model;
  file->payloads.parse(source.content(), model);
  // The list of opsets, which came with IR version 3, follows the graph.
  if (!model.has_graph() || (model.ir_version() >= 3 && model.opset_import().empty()))
    invalid("the file is truncated: it ends before its ", model.has_graph() ? "list of opsets" : "graph");
  if (standardOpsetOf(model) > newestOpset)
    unsupported("it uses opset ", standardOpsetOf(model), ", and the newest that we know is ", newestOpset);
  PayloadResolver resolver(source, file->payloads);
  resolver.resolve(*model.mutable_graph());
  for (FunctionProto& function : *model.mutable_functions()) resolver.resolve(function);
  return file;
}

int64_t standardOpsetOf(const ModelProto& model) {
  for (const OperatorSetIdProto& opset : model.opset_import())
    if (domainOf(opset.domain()).empty()) return opset.version();
  return 1;
}

std::string_view domainOf(const std::string& domain) { return domain == "ai.onnx" ? std::string_view() : domain; }

std::string qualified(std::string_view domain, const std::string& op) {
  return domain.empty() ? op : text(domain, ".", op);
}

}  // namespace ferry::onnx
