#include "formats/onnx/write/writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/write/graph_writer.h"
#include "formats/onnx/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/linear.h"

namespace ferry::onnx {
namespace {

// The first with 4-bit and 16-bit quantization, which models from other formats may need.
constexpr int64_t defaultOpset = 21;
// For runtimes that take only symmetric int8 weights.
constexpr std::string_view signedProfile = "signed";

// The source's declaration of an end, which knows what the IR does not: types that it lacks, the ranks behind kept
// nodes, and the names of axes that are not those of an input.
void complete(ValueInfoProto& end, const google::protobuf::RepeatedPtrField<ValueInfoProto>& originals,
              const Value& value) {
  auto original = std::ranges::find(originals, end.name(), &ValueInfoProto::name);
  if (original == originals.end()) original = std::ranges::find(originals, value.name, &ValueInfoProto::name);
  if (original == originals.end()) return;
  if (!end.type().tensor_type().has_shape()) {
    *end.mutable_type() = original->type();
    return;
  }
  auto& dims = *end.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
  const auto& declared = original->type().tensor_type().shape().dim();
  for (int axis = 0; axis < dims.size() && dims.size() == declared.size(); ++axis)
    if (!dims[axis].has_dim_value() && declared[axis].has_dim_param()) dims[axis] = declared[axis];
}

void checkNames(const Signature& signature) {
  std::map<std::string, const Value*> values;
  const auto check = [&](const Names& names, const Values& ends) {
    for (size_t i = 0; i < names.size(); ++i)
      if (names[i].empty() || values.emplace(names[i], ends[i]).first->second != ends[i])
        unsupported("in ONNX each input and output needs a name of its own, unlike \"", names[i],
                    "\"; --rename can give one");
  };
  check(signature.inputNames, signature.graph->inputs());
  check(signature.outputNames, signature.graph->outputs());
}

bool isDequantizedAtRunTime(const Value* value) {
  while (value->producer() && value->producer()->op().kind().moves == 1) value = value->producer()->input();
  return value->producedBy<Dequantize>() && !weightsOf(value);
}

// On x86 processors without VNNI, ONNX Runtime adds pairs of products with int8 weights in 16 bits, and saturates. With
// uint8 weights it is exact everywhere. Its depthwise kernel is exact with both.
bool wouldSaturate(const Node& node) {
  const Constant* weights = node.is<Dequantize>() ? node.input()->constant() : nullptr;
  if (!weights || weights->dtype() != DType::Int8 || weights->element().quantization->bits != 0) return false;
  return std::ranges::any_of(node.output()->uses(), [&](const Use& use) {
    if (!use.node || use.slot != 1 || !isDequantizedAtRunTime(use.node->input())) return false;
    const Conv* conv = use.node->as<Conv>();
    const bool isDepthwise = conv && weights->shape().back() == 1 && conv->groups == weights->shape()[0];
    return conv ? !isDepthwise : use.node->is<Dense>() || use.node->is<MatMul>();
  });
}

class OnnxWriter final : public Writer {
 public:
  OnnxWriter(const WriteOptions& options, std::shared_ptr<const File> source, int64_t opset)
      : outputName_(options.outputName),
        keepsSignedWeights_(options.profile == signedProfile),
        source_(std::move(source)),
        opset_(opset) {}

  Verdict judge(const Node& node) const override {
    if (!keepsSignedWeights_ && wouldSaturate(node))
      return Refusal{Limit::Quantization, "ONNX Runtime may saturate on int8 weights", DType::UInt8};
    return spell(node, opset_).refusal;
  }
  DType sizeType() const override { return DType::Int64; }
  bool fusesQuantization() const override { return true; }

  Written write(Model& model) const override {
    const Signature& signature = model.signatures.at(0);
    checkNames(signature);
    FileWriter file(*this, model, source_.get(), opset_);
    Graph& graph = *signature.graph;
    GraphProto& proto = file.mainGraph();
    const auto declare = [&](ValueInfoProto& end, const std::string& name, const Value& value) {
      file.names.reserve(name);
      describe(end, name, value.type(), true);
      if (source_)
        complete(end, value.isInput() ? source_->model.graph().input() : source_->model.graph().output(), value);
    };
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      declare(*proto.add_input(), signature.inputNames[i], *graph.inputs()[i]);
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      declare(*proto.add_output(), signature.outputNames[i], *graph.outputs()[i]);
    GraphWriter(file, graph, proto, signature.inputNames).writeNodes(signature.outputNames);
    return file.finish(outputName_);
  }

 private:
  std::string outputName_;
  bool keepsSignedWeights_;
  std::shared_ptr<const File> source_;
  int64_t opset_;
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  if (!options.profile.empty() && options.profile != signedProfile)
    badUsage("ONNX has no --target named ", options.profile, "; its only one is ", signedProfile);
  const auto original = source.family == family ? std::static_pointer_cast<const File>(source.original) : nullptr;
  const int64_t opset =
      options.opset.value_or(original ? std::max(standardOpsetOf(original->model), oldestWrittenOpset) : defaultOpset);
  if (opset < oldestWrittenOpset || opset > newestOpset)
    badUsage("--opset must be from ", oldestWrittenOpset, " to ", newestOpset, ", not ", opset);
  return std::make_unique<OnnxWriter>(options, original, opset);
}

}  // namespace ferry::onnx
