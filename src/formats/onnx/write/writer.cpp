#include "formats/onnx/write/writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/write/graph_writer.h"
#include "formats/onnx/write/signed_bytes.h"
#include "formats/onnx/write/spelling.h"
#include "formats/onnx/write/web.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/normalization.h"

namespace ferry::onnx {
namespace {

constexpr int64_t defaultOpset = 20;
constexpr int64_t firstOpsetWithWideQuantization = 21;
constexpr int64_t firstOpsetWithBitCast = 26;
constexpr Profile signedProfile{.name = "signed", .device = "runtimes that take only int8, and no uint8"};
constexpr Profile webProfile{.name = "ort-web", .device = "ONNX Runtime Web on WebGPU", .narrowsInputs = true};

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
        unsupported("in ONNX each input and output needs a name of its own, unlike \"", names[i], "\"; ",
                    option("rename"), " can give one");
  };
  check(signature.inputNames, signature.graph->inputs());
  check(signature.outputNames, signature.graph->outputs());
}

// ONNX Runtime's kernels for these are several times faster along the last axis, even after a Transpose.
Verdict judgeSpeed(const Node& node, int64_t opset) {
  const auto* norm = node.as<Normalize>();
  const bool isLayerNorm = norm && norm->kind == Normalize::Standard && norm->axes.size() == 1 && opset >= 17;
  if (!isLayerNorm && !node.is<Softmax>()) return std::nullopt;
  if ((norm ? norm->axes[0] : node.as<Softmax>()->axis) == node.input()->rank() - 1) return std::nullopt;
  return Refusal{.limit = Limit::Axis, .reason = "ONNX Runtime is slow along this axis", .isAdvice = true};
}

struct Settings {
  std::string outputName;
  std::shared_ptr<const File> source;
  int64_t opset;
  bool mayRaiseOpset;
  bool keepsSignedBytes;
  bool isForWeb;
};

class WebTarget final : public Target {
 public:
  WebTarget(const Target& required, int64_t opset) : required_(required), opset_(opset) {}

  Verdict judge(const Node& node) const override {
    if (Verdict refusal = required_.judge(node)) return refusal;
    if (node.is<While>()) return Refusal{Limit::Op, "WebGPU in ONNX Runtime has no Loop"};
    return judgeForWebGpu(node, spell(node, opset_).results);
  }
  DType sizeType() const override { return required_.sizeType(); }
  bool fusesQuantization() const override { return required_.fusesQuantization(); }

 private:
  const Target& required_;
  int64_t opset_;
};

class OnnxWriter final : public Writer {
 public:
  explicit OnnxWriter(Settings settings) : settings_(std::move(settings)), web_(*this, settings_.opset) {}

  Verdict judge(const Node& node) const override {
    if (Verdict refusal = settings_.keepsSignedBytes ? Verdict() : checkSignedBytes(node, settings_.opset))
      return refusal;
    const Verdict refusal = spell(node, opsetFor(node)).refusal;
    return refusal ? refusal : judgeSpeed(node, settings_.opset);
  }

  const Target* preferred() const override { return settings_.isForWeb ? &web_ : nullptr; }
  DType sizeType() const override { return DType::Int64; }
  bool fusesQuantization() const override { return true; }

  Written write(Model& model) const override {
    Graph& graph = *model.signatures.at(0).graph;
    Settings chosen = settings_;
    chosen.mayRaiseOpset = false;
    for (const Graph* part : withSubgraphs(graph))
      for (const Node* node : part->nodes()) chosen.opset = std::max(chosen.opset, opsetFor(*node));
    const OnnxWriter writer(chosen);
    if (chosen.opset > settings_.opset)
      for (const Problem& problem : legalise(graph, writer))
        unsupported("it needs opset ", chosen.opset, ", but ", problem.reason);
    return writer.writeFile(model);
  }

 private:
  // A conversion between element types that only a newer opset can express is worth that opset.
  int64_t opsetFor(const Node& node) const {
    const bool converts = node.is<Quantize>() || node.is<Dequantize>() || node.is<Reinterpret>();
    if (!settings_.mayRaiseOpset || !converts) return settings_.opset;
    for (const int64_t opset : {defaultOpset, firstOpsetWithWideQuantization, firstOpsetWithBitCast})
      if (!spell(node, opset).refusal) return opset;
    return settings_.opset;
  }

  Written writeFile(const Model& model) const {
    const Signature& signature = model.signatures.at(0);
    const File* source = settings_.source.get();
    checkNames(signature);
    FileWriter file(*this, model, source, settings_.opset);
    Graph& graph = *signature.graph;
    GraphProto& proto = file.mainGraph();
    const auto declare = [&](ValueInfoProto& end, const std::string& name, const Value& value) {
      file.names.reserve(name);
      describe(end, name, value.type(), true);
      if (source)
        complete(end, value.isInput() ? source->model.graph().input() : source->model.graph().output(), value);
    };
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      declare(*proto.add_input(), signature.inputNames[i], *graph.inputs()[i]);
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      declare(*proto.add_output(), signature.outputNames[i], *graph.outputs()[i]);
    GraphWriter(file, graph, proto, signature.inputNames).writeNodes(signature.outputNames);
    Written written = file.finish(settings_.outputName);
    const auto isUnranked = [](const ValueInfoProto& end) {
      return end.type().has_tensor_type() && !end.type().tensor_type().has_shape();
    };
    if (std::ranges::any_of(proto.input(), isUnranked) || std::ranges::any_of(proto.output(), isUnranked))
      written.warnings.push_back(
          message("the rank of an input or output is unknown, which ONNX Runtime allows but onnx.checker does not; ",
                  option("inputShapes"), " may settle it"));
    return written;
  }

  Settings settings_;
  WebTarget web_;
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  const auto original = source.family == family ? std::static_pointer_cast<const File>(source.original) : nullptr;
  const int64_t opset =
      options.opset.value_or(original ? std::max(standardOpsetOf(original->model), oldestWrittenOpset) : defaultOpset);
  if (opset < oldestWrittenOpset || opset > newestOpset)
    badUsage(option("opset"), " must be from ", oldestWrittenOpset, " to ", newestOpset, ", not ", opset);
  return std::make_unique<OnnxWriter>(Settings{.outputName = options.outputName,
                                               .source = original,
                                               .opset = opset,
                                               .mayRaiseOpset = !original && !options.opset,
                                               .keepsSignedBytes = options.profile == signedProfile.name,
                                               .isForWeb = options.profile == webProfile.name});
}

std::vector<Profile> profiles() { return {webProfile, signedProfile}; }

}  // namespace ferry::onnx
