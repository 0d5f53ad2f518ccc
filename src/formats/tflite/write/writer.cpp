#include "formats/tflite/write/writer.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/tflite/detection_options.h"
#include "formats/tflite/write/runtime.h"
#include "formats/tflite/write/spelling.h"
#include "formats/tflite/write/state.h"
#include "ir/core_ops.h"
#include "ops/blockwise.h"
#include "ops/shaping.h"
#include "rewrite/staging.h"

namespace ferry::tflite {
namespace {

constexpr const char* defaultKey = "serving_default";

struct Device {
  const Dialect* dialect;
  Profile profile;
  const Runtime* preferred = nullptr;
  bool usesOwnOps = false;
};

constexpr auto devices = std::to_array<Device>({
    {&tfliteDialect},
    {&tfliteDialect,
     {.name = "gpu", .device = "LiteRT's GPU delegate, and WebGPU", .narrowsInputs = true},
     &gpuDelegate},
    {&tfliteDialect, {.name = "micro", .device = "TFLite Micro", .narrowsInputs = true, .hasNoFallback = true}, &micro},
    {&circleDialect, {}, &onert},
    {&circleDialect, {.name = "one", .device = "ONE's compilers, in place of onert"}, nullptr, true},
});

const Device& deviceNamed(const Dialect& dialect, std::string_view name) {
  return *std::ranges::find_if(
      devices, [&](const Device& device) { return device.dialect == &dialect && device.profile.name == name; });
}

// Kernels disagree about tensors without elements, so only those that copy may see one.
bool computesOnEmptyTensor(const Node& node) {
  const auto isEmpty = [](const Value* value) {
    return value->type().isRanked() && std::ranges::contains(value->shape(), Dim(0));
  };
  return std::ranges::any_of(node.inputs(), isEmpty) && !node.is<Identity>() && !node.is<Reshape>() &&
         !node.is<Opaque>() && !node.is<ShapeOf>() && node.subgraphs.empty();
}

// The limits of the format and of LiteRT's kernels, and with `wishes` those of the device's runtime too.
class Limits final : public Target {
 public:
  Limits(const Device& device, const OriginalModel& original, bool wishes)
      : device_(device), original_(original), wishes_(wishes) {}

  Verdict judge(const Node& node) const override {
    const Spelling* spelling = spellingOf(node.op());
    if (!spelling) return Refusal{Limit::Op, text(device_.dialect->title, " has no such op")};
    if (computesOnEmptyTensor(node))
      return lacks(Limit::EmptyTensor, "reliable kernel for tensors without elements").error();
    if (!canHoldStates(node, original_.keepsState))
      return lacks(Limit::Op, "fused layer whose state is an input or output").error();
    if (node.is<BlockDense>() && device_.preferred)
      return Refusal{Limit::Op, text(device_.preferred->name, " has no weights in blocks")};
    const Choice code = spelling->choose(node);
    if (!code) return code.error();
    if (Verdict refusal = judgeKernel(*code, node)) return refusal;
    const Runtime* runtime = device_.preferred;
    // A model of this family keeps the operators that it came with.
    if (!runtime) return original_.file || device_.usesOwnOps ? std::nullopt : judgeSpeed(*code, node);
    if (runtime->leavesQuantizedAlone && touchesQuantized(node)) return std::nullopt;
    if (Verdict refusal = runtime->hazards && !node.is<Opaque>() ? runtime->hazards(*code, node) : std::nullopt)
      return refusal;
    // An output's copy has no other form.
    return wishes_ && !node.is<Identity>() ? runtime->judge(*code, node) : std::nullopt;
  }

 private:
  Verdict judgeKernel(Code code, const Node& node) const {
    const bool isKept = node.is<Opaque>();
    if (code >= Code::ADD) return isKept ? std::nullopt : liteRt.judge(code, node);
    if (!(isKept ? device_.dialect->hasOwnOps : device_.usesOwnOps))
      return Refusal{Limit::Op, text("only Circle has ", nameOf(code))};
    return isKept ? std::nullopt : oneCompilers.judge(code, node);
  }

  const Device& device_;
  const OriginalModel& original_;
  bool wishes_;
};

OriginalModel originalAmong(const Annotations& source) {
  return source.family == family ? *static_cast<const OriginalModel*>(source.original.get()) : OriginalModel();
}

std::vector<Offset<schema::TensorMap>> entriesOf(StreamedBuilder& builder, const std::vector<std::string>& names,
                                                 const OperandList& tensors) {
  std::vector<Offset<schema::TensorMap>> entries;
  for (size_t i = 0; i < names.size(); ++i)
    entries.push_back(
        schema::CreateTensorMap(builder, builder.CreateString(names[i]), static_cast<uint32_t>(tensors[i].index)));
  return entries;
}

class LiteWriter final : public Writer {
 public:
  LiteWriter(const Dialect& dialect, const WriteOptions& options, const Annotations& source)
      : device_(deviceNamed(dialect, options.profile)),
        options_(options),
        original_(originalAmong(source)),
        required_(device_, original_, false),
        preferred_(device_, original_, true) {}

  Verdict judge(const Node& node) const override { return required_.judge(node); }
  const Target* preferred() const override { return device_.preferred ? &preferred_ : nullptr; }
  Verdict judgeLeftover(const Node& node) const override {
    const Spelling* spelling = device_.preferred->leftovers ? spellingOf(node.op()) : nullptr;
    const Choice code = spelling ? spelling->choose(node) : lacks(Limit::Op, "");
    return code ? device_.preferred->leftovers(*code, node) : std::nullopt;
  }
  bool keepsState() const override { return true; }
  // onert runs only the first, yet fails on dynamic axes in the others. Within the family nothing is left behind.
  bool keepsSeveralSignatures() const override { return device_.preferred != &onert || original_.file != nullptr; }

  Written write(Model& model) const override {
    // Those who call by index get the first.
    if (!original_.file)
      std::ranges::stable_partition(model.signatures,
                                    [](const Signature& signature) { return signature.key == defaultKey; });
    const bool computesSizes = device_.preferred && device_.preferred->kernelFor(Code::SHAPE);
    FileWriter file(*device_.dialect, computesSizes ? preferred_ : required_, model, original_,
                    device_.preferred == &onert);
    StateWriter states(model);
    for (const Signature& signature : model.signatures) writeSignature(file, signature, states);
    Written& written = file.written;
    if (file.isForOnert) warnAboutOnert(model, written.warnings);
    if (device_.preferred == &gpuDelegate) warnAboutGpu(model, written.warnings);
    if (device_.preferred == &micro) written.registration = microRegistrations(written.ops);
    // A mean and a deviation alone may only be there for calibration, and say less than the source's own description.
    const bool isDescribed = std::ranges::contains(model.annotations.metadata, descriptionName, &NamedFile::name);
    const bool describes = device_.dialect == &tfliteDialect && (!isDescribed || !options_.labels.empty());
    return file.finish(options_.outputName,
                       describes ? describeEnds(model.signatures[0], options_, written.warnings) : std::nullopt);
  }

 private:
  // The names of the tensors at a signature's inputs or outputs.
  std::vector<std::string> tensorNamesOf(const Signature& signature, bool isOutput) const {
    std::vector<std::string> names = isOutput ? signature.outputNames : signature.inputNames;
    for (std::string& name : names)
      if (const auto own = original_.tensorNames.find({signature.key, name, isOutput});
          own != original_.tensorNames.end())
        name = own->second;
    return names;
  }

  void writeSignature(FileWriter& file, const Signature& signature, StateWriter& states) const {
    const Graph& graph = *signature.graph;
    const std::vector<std::string> inputNames = tensorNamesOf(signature, false);
    const std::vector<std::string> outputNames = tensorNamesOf(signature, true);
    SubgraphWriter out(file, *signature.graph);
    for (const auto* names : {&inputNames, &outputNames})
      for (const std::string& name : *names) out.reserveName(name);
    out.separateOutputs();
    OperandList inputs;
    OperandList outputs;
    for (const std::string& name : inputNames) inputs.emplace_back(out.input(graph.inputs()[inputs.size()], name));
    states.read(out, signature);
    out.emitNodes();
    states.assign(out, signature);
    for (const std::string& name : outputNames) outputs.emplace_back(out.output(graph.outputs()[outputs.size()], name));

    const std::string key = signature.key.empty() ? defaultKey : signature.key;
    const int32_t index = out.finish(inputs, outputs, file.model.signatures.size() > 1 ? key : "main");
    const auto inputEntries = entriesOf(file.builder, signature.inputNames, inputs);
    const auto outputEntries = entriesOf(file.builder, signature.outputNames, outputs);
    file.addSignature(
        schema::CreateSignatureDefDirect(file.builder, &inputEntries, &outputEntries, key.c_str(), index));
  }

  // What holds for the whole model, and so has no node to name.
  static void warnAboutOnert(const Model& model, std::vector<Message>& warnings) {
    const auto isQuantized = [](const Signature& signature) {
      return std::ranges::any_of(signature.graph->nodes(), [](const Node* node) { return touchesQuantized(*node); });
    };
    if (std::ranges::any_of(model.signatures, isQuantized))
      warnings.push_back(message("onert 0.1.0 refuses or miscomputes most quantized ops; ", option("dequantize"),
                                 " gives a model that it runs"));
    if (std::ranges::any_of(model.signatures, [](const Signature& signature) { return !signature.states.empty(); }))
      warnings.push_back(
          message("onert 0.1.0 has no variables; ", option("state", "expose"), " gives a model that it runs"));
  }

  static void warnAboutGpu(const Model& model, std::vector<Message>& warnings) {
    if (!std::ranges::all_of(typesOf(model.signatures[0].graph->inputs()), &Type::isStatic))
      warnings.push_back(
          message("the GPU delegate needs fixed shapes; give ", option("inputShapes"), " or ", option("dims")));
  }

  const Device& device_;
  WriteOptions options_;
  OriginalModel original_;
  Limits required_;
  Limits preferred_;
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const Dialect& dialect, const WriteOptions& options, const Annotations& source) {
  return std::make_unique<LiteWriter>(dialect, options, source);
}

std::vector<Profile> profilesOf(const Dialect& dialect) {
  std::vector<Profile> profiles;
  for (const Device& device : devices)
    if (device.dialect == &dialect && !device.profile.name.empty()) profiles.push_back(device.profile);
  return profiles;
}

std::vector<std::string> writtenOps(const Dialect& dialect) {
  // With those that only come as a part of another's spelling.
  std::vector<Code> codes{Code::FILL, Code::SQUEEZE, Code::REAL, Code::IMAG, Code::PACK};
  codes.insert(codes.end(), resourceCodes.begin(), resourceCodes.end());
  for (const Runtime* runtime : {&liteRt, &oneCompilers})
    for (const Kernel& kernel : runtime->kernels)
      if (kernel.code >= Code::ADD || dialect.hasOwnOps) codes.push_back(kernel.code);
  std::vector<std::string> names;
  for (const Code code : codes) names.push_back(code == Code::CUSTOM ? std::string(detectionOpName) : nameOf(code));
  return names;
}

}  // namespace ferry::tflite
