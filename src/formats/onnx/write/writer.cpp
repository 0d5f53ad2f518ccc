#include "formats/onnx/write/writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/write/compact_weights.h"
#include "formats/onnx/write/graph_writer.h"
#include "formats/onnx/write/runtimes.h"
#include "formats/onnx/write/shared_weights.h"
#include "ops/attributes/clamp.h"
#include "ops/attributes/window.h"
#include "ops/conversion.h"
#include "rewrite/staging.h"

namespace ferry::onnx {
namespace {

constexpr int64_t defaultOpset = 20;
constexpr int64_t firstOpsetWithWideQuantization = 21;
constexpr int64_t firstOpsetWithBitCast = 26;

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
  const auto check = [&](const std::vector<std::string>& names, const Values& ends) {
    for (size_t i = 0; i < names.size(); ++i)
      if (names[i].empty() || values.emplace(names[i], ends[i]).first->second != ends[i])
        unsupported("in ONNX each input and output needs a name of its own, unlike \"", names[i], "\"; ",
                    option("rename"), " can give one");
  };
  check(signature.inputNames, signature.graph->inputs());
  check(signature.outputNames, signature.graph->outputs());
}

// Quantized integers can be moved as they are. All else is a float op between DequantizeLinear and QuantizeLinear.
bool movesIntegers(const Node& node) {
  const Element& element = node.output()->element();
  if (!node.op().traits().onlyMoves || !element.isPerTensor() || element.quantization->bits != 0) return false;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot)
    if (node.op().holdsData(slot) && node.input(slot)->element() != element) return false;
  return std::ranges::all_of(node.outputs(), [&](const Value* output) { return output->element() == element; });
}

Verdict checkCommonLimits(const Node& node) {
  if (layoutOf(node.op()) == Layout::ChannelsLast)
    return Refusal{.limit = Limit::Layout, .reason = "ONNX has the channels first", .layout = Layout::ChannelsFirst};
  if (touchesQuantized(node) && !node.op().kind().seesQuantization && !movesIntegers(node) && !multipliesIntegers(node))
    return Refusal{Limit::Quantization, "ONNX has no quantized form of it", DType::Other};
  if (!activationOf(node.op()).value_or(Clamp()).isNone())
    return Refusal{Limit::Activation, "ONNX has no fused activations"};
  return std::nullopt;
}

// A conversion between element types that only a newer opset can express is worth that opset.
int64_t opsetFor(const Node& node) {
  if (node.is<Reinterpret>() && isFloat(node.input()->dtype()) != isFloat(node.output()->dtype()))
    return firstOpsetWithBitCast;
  const auto isWide = [](const Value* value) { return value->isQuantized() && byteSize(value->dtype()) == 2; };
  const bool hasWide = std::ranges::any_of(node.inputs(), isWide) || std::ranges::any_of(node.outputs(), isWide);
  return hasWide ? firstOpsetWithWideQuantization : defaultOpset;
}

class OnnxWriter final : public Writer {
 public:
  OnnxWriter(const WriteOptions& options, const Annotations& source)
      : Writer(options, source,
               {elementwiseSpellings, movementSpellings, layerSpellings, spatialSpellings, indexingSpellings,
                controlSpellings}),
        original_(source.family == family ? static_cast<const File*>(source.original.get()) : nullptr) {
    const int64_t opset = options.opset.value_or(
        original_ ? std::max(standardOpsetOf(original_->model), oldestWrittenOpset) : defaultOpset);
    if (opset < oldestWrittenOpset || opset > newestOpset)
      badUsage(option("opset"), " must be from ", oldestWrittenOpset, " to ", newestOpset, ", not ", opset);
    setVersion(opset);
  }

  DType sizeType() const override { return DType::Int64; }
  bool fusesQuantization() const override { return true; }
  SeparateOutputs separateOutputs() const override { return SeparateOutputs::None; }

  void prepare(Model& model) override {
    if (original_ || options_.opset) return;
    int64_t opset = defaultOpset;
    for (const Graph* graph : withSubgraphs(*model.signatures[0].graph))
      for (const Node* node : graph->nodes()) opset = std::max(opset, opsetFor(*node));
    setVersion(opset);
  }

  Spelled spell(Speller& out, const Node& node) const override {
    if (const Verdict refusal = checkCommonLimits(node)) return *refusal;
    return Writer::spell(out, node);
  }

  bool holdsMetadata(const Metadata& entry) const override { return source().family == family || isText(entry); }

  std::optional<Message> slownessOf(const Program& program) const override {
    if (!std::ranges::contains(program.calls(), "QuantizeLinear", &Call::op)) return std::nullopt;
    return message(
        "ONNX Runtime can be slower on integers than on floats, most of all with depthwise convolutions on x86. ",
        option("quantize", "weights"), " is as small, and as fast as float");
  }

  Written serialise(const Program& program, const Model& model) const override {
    const Signature& signature = model.signatures[0];
    checkNames(signature);
    FileWriter file(model, original_, tables().version());
    const Graph& graph = *signature.graph;
    GraphProto& proto = file.mainGraph();
    const auto declare = [&](ValueInfoProto& end, const std::string& name, const Value& value) {
      file.names.reserve(name);
      describe(end, name, value.type(), true);
      if (original_)
        complete(end, value.isInput() ? original_->model.graph().input() : original_->model.graph().output(), value);
    };
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      declare(*proto.add_input(), signature.inputNames[i], *graph.inputs()[i]);
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      declare(*proto.add_output(), signature.outputNames[i], *graph.outputs()[i]);
    writeNodes(file, program.blocks[0]);

    Written written = file.finish(options_.outputName);
    const auto isUnranked = [](const ValueInfoProto& end) {
      return end.type().has_tensor_type() && !end.type().tensor_type().has_shape();
    };
    if (std::ranges::any_of(proto.input(), isUnranked) || std::ranges::any_of(proto.output(), isUnranked))
      written.warnings.push_back(
          message("the rank of an input or output is unknown, which ONNX Runtime allows but onnx.checker does not; ",
                  option("inputShapes"), " may settle it"));
    return written;
  }

 private:
  void arrange(Program& program) const override { shareTransposedWeights(program); }

  const File* original_;
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  return std::make_unique<OnnxWriter>(options, source);
}

std::vector<Profile> profiles() {
  return {{.runtimes = {&onnxRuntime, &signedBytes, &slowKernels}},
          {.name = "ort-web",
           .device = "ONNX Runtime Web on WebGPU",
           .runtimes = {&onnxRuntime, &signedBytes, &webGpu, &slowKernels},
           .narrowsInputs = true},
          {.name = "signed",
           .device = "runtimes that take only int8, and no uint8",
           .runtimes = {&onnxRuntime, &withoutUnsigned, &slowKernels}}};
}

}  // namespace ferry::onnx
