#include "formats/tflite/write/writer.h"

#include <algorithm>
#include <ranges>

#include "formats/tflite/metadata.h"
#include "formats/tflite/ultralytics.h"
#include "formats/tflite/write/gpu/neighbours.h"
#include "formats/tflite/write/runtimes.h"
#include "formats/tflite/write/state.h"
#include "formats/tflite/write/subgraph_writer.h"
#include "ir/core_ops.h"
#include "rewrite/analysis/layers.h"

namespace ferry::tflite {
namespace {

// A model of this family keeps the operators that it came with, even slow ones.
WriteOptions forSource(WriteOptions options, const Annotations& source) {
  if (originalOf(source)) std::erase(options.profile.runtimes, &xnnpack);
  return options;
}

bool isLayer(const Call* call) { return call->node && call->node->op().traits().isLayer; }
bool takesIntegers(const Call* call) { return isLayer(call) && call->node->input(1)->isQuantized(); }
bool takesShorts(const Call* call) { return takesIntegers(call) && call->node->input()->dtype() == DType::Int16; }

bool repacksForEachLength(const Call* call) {
  return isLayer(call) && hasVaryingLength(*call->node) && call->node->input(1)->producedBy<Dequantize>();
}

// XNNPACK's integer kernels take the channels of each tap in eights. In LiteRT 2.4.1, a model's time grows about as its
// products do when they are padded so.
bool padsManyProducts(const std::vector<const Call*>& calls) {
  constexpr int64_t group = 8;
  constexpr double mostGrowth = 1.15;
  constexpr double fewestThatShow = 1e6;
  const auto usualSize = [](const Dim& /*symbol*/) { return Dim(16); };
  double products = 0;
  double padded = 0;
  for (const Call* call : calls) {
    if (!takesIntegers(call) || !call->input().isQuantized() || call->op == "DEPTHWISE_CONV_2D") continue;
    const Shape& weights = call->node->input(1)->shape();
    const Dim results = elementCount(call->output().shape()).substituted(usualSize);
    const double taps = static_cast<double>(results.valueOr(0)) *
                        static_cast<double>(elementCount(part(weights, 1, std::ssize(weights) - 1)).valueOr(0));
    products += taps * static_cast<double>(weights.back().valueOr(0));
    padded += taps * static_cast<double>(ceilDiv(weights.back(), group).valueOr(0) * group);
  }
  return padded > mostGrowth * products + fewestThatShow;
}

class LiteWriter final : public Writer {
 public:
  LiteWriter(const Dialect& dialect, const WriteOptions& options, const Annotations& source)
      : Writer(forSource(options, source), source,
               {elementwiseSpellings, movementSpellings, weightedSpellings, sliceSpellings, reductionSpellings,
                imageSpellings, controlSpellings, streamingSpellings}),
        dialect_(dialect),
        runtime_(*options_.profile.runtimes.back()) {}

  bool keepsState() const override { return runtime_.keepsState; }
  bool holdsWideQuantized() const override { return runtime_.holdsWideQuantized; }
  // Within the family nothing is left behind.
  bool keepsSeveralSignatures() const override { return runtime_.runsEverySignature || originalOf(source()); }
  bool holdsMetadata(const Metadata& entry) const override {
    // onert fails to load a file with an empty entry: "Metadata buffer is not found".
    if (&dialect_ == &circleDialect && entry.content->size() == 0) return false;
    return originalOf(source()) || options_.profile.adapt || !isReservedName(entry.name);
  }
  SeparateOutputs separateOutputs() const override { return SeparateOutputs::OfEveryGraph; }

  // Those who call by index get the first signature.
  void prepare(Model& model) override {
    model_ = &model;
    if (!originalOf(source()))
      std::ranges::stable_partition(model.signatures, [](const Signature& each) { return each.key == defaultKey; });
    for (const Signature& other : model.signatures | std::views::drop(1))
      if (!runtime_.runsEverySignature && !std::ranges::all_of(other.graph->inputs(), &Type::isStatic, &Value::type))
        model.problems.push_back(
            {.reason = message(runtime_.name, " fails on the dynamic axes of its further signature ", other.key,
                               "; choose one with ", option("signature"), runtime_.wayOut())});
  }

  Terms spellRun(Speller& out, const Signature& signature, const Terms& inputs) const override {
    return runWithStates(out, *model_, signature, inputs);
  }

  Written serialise(const Program& program, const Model& model) const override {
    FileWriter file(dialect_, runtime_, model);
    for (size_t i = 0; i < program.blocks.size(); ++i) writeSignature(file, model.signatures[i], program.blocks[i]);
    Written& written = file.written;
    if (&runtime_ == &micro) written.registration = microRegistrations(written.ops);

    // A mean and a deviation alone may only be there for calibration, and say less than the source's own description.
    const bool isDescribed = std::ranges::contains(model.annotations.metadata, descriptionName, &Metadata::name);
    const bool describes =
        &dialect_ == &tfliteDialect && !options_.profile.adapt && (!isDescribed || !options_.labels.empty());
    return file.finish(options_.outputName,
                       describes ? describeEnds(model.signatures[0], options_, written.warnings) : std::nullopt);
  }

  std::optional<Message> slownessOf(const Program& program) const override {
    const std::vector<const Call*> calls = program.calls();
    if (&runtime_ == &onert && std::ranges::any_of(calls, takesIntegers))
      return message("onert is slower on integers than on floats on x86. There, ", option("quantize", "weights"),
                     " is as small, and about as fast as float");
    if (!std::ranges::contains(options_.profile.runtimes, &xnnpackOnIntegers)) return std::nullopt;
    if (std::ranges::any_of(calls, takesShorts))
      return message("LiteRT has no fast CPU kernels for int16, which is slower than float. On a CPU, choose ",
                     option("quantize", "dynamic"));
    if (std::ranges::any_of(calls, repacksForEachLength))
      return message("LiteRT packs these weights anew whenever a length changes, which is far slower than float. ",
                     option("quantize", "dynamic"), " is small and fast at any length");
    if (padsManyProducts(calls))
      return message(
          "much of the work is in layers with few channels, where LiteRT's integer kernels can be slower than "
          "float. ",
          option("quantize", "dynamic"), " leaves those in float");
    return std::nullopt;
  }

 protected:
  void arrange(Program& program) const override {
    if (&runtime_ == &gpuDelegate) copyBetweenParts(program, tables());
  }

 private:
  const Dialect& dialect_;
  const Runtime& runtime_;
  const Model* model_ = nullptr;
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const Dialect& dialect, const WriteOptions& options, const Annotations& source) {
  return std::make_unique<LiteWriter>(dialect, options, source);
}

std::vector<Profile> profilesOf(const Dialect& dialect) {
  if (&dialect == &circleDialect)
    return {{.runtimes = {&oneCompilers, &onert}},
            {.name = "one",
             .device = "ONE's compilers, in place of onert",
             .runtimes = {&oneCompilers},
             .wantsIntegers = true}};
  return {{.runtimes = {&liteRt, &liteRtOnCpu, &xnnpackOnIntegers, &xnnpack}},
          {.name = "gpu",
           .device = "LiteRT's GPU delegate, and WebGPU",
           .runtimes = {&liteRt, &gpuFaults, &gpuDelegate},
           .narrowsInputs = true},
          {.name = "micro",
           .device = "TFLite Micro",
           .runtimes = {&liteRt, &micro},
           .narrowsInputs = true,
           .wantsIntegers = true},
          {.name = "npu",
           .device = "accelerators that have only integers",
           .runtimes = {&liteRt, &liteRtOnCpu},
           .wantsIntegers = true},
          {.name = "ultralytics",
           .device = "Ultralytics' predictor",
           .runtimes = {&liteRt, &liteRtOnCpu, &xnnpackOnIntegers, &xnnpack},
           .isOwnExport = isUltralyticsExport,
           .adapt = adaptToUltralytics}};
}

}  // namespace ferry::tflite
