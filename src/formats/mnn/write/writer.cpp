#include "formats/mnn/write/writer.h"

#include <algorithm>

#include "formats/mnn/write/dense_rows.h"
#include "formats/mnn/write/packing.h"
#include "formats/mnn/write/runtimes.h"
#include "formats/mnn/write/serialise.h"
#include "ir/block_weights.h"
#include "rewrite/analysis/layers.h"

namespace ferry::mnn {
namespace {

bool wantsRoundedInputs(const Call* call) {
  if (!call->op.starts_with("Convolution") || call->node->input()->isQuantized()) return false;
  return call->input(1).blocks ? call->input(1).blocks->roundsInputs : isDynamicRange(*call->node);
}

bool multipliesInt8(const Call* call) { return call->op.ends_with("ConvInt8"); }

bool imitatesIntegers(const Call* call) {
  return call->op.starts_with("Convolution") && call->node->input()->isQuantized();
}

std::vector<Message> warningsFor(const Program& program) {
  std::vector<Message> warnings;
  const std::vector<const Call*> calls = program.calls();
  if (std::ranges::any_of(calls, wantsRoundedInputs))
    warnings.emplace_back(
        "MNN computes with these integer weights only in its low-memory mode (Memory_Low), and otherwise "
        "widens them to floats as it loads");
  if (std::ranges::any_of(calls, imitatesIntegers))
    warnings.emplace_back(
        "layers whose weights have a zero point are computed in floats, since MNN's int8 kernels would "
        "round them otherwise");
  return warnings;
}

class MnnWriter final : public Writer {
 public:
  MnnWriter(const WriteOptions& options, const Annotations& source)
      : Writer(options, source,
               {elementwiseSpellings, movementSpellings, layerSpellings, imageSpellings, selectionSpellings,
                conversionSpellings, controlSpellings}) {}

  Written serialise(const Program& program, const Model& model) const override {
    Written written = mnn::serialise(program, model, options_.outputName);
    written.warnings = warningsFor(program);
    return written;
  }

  std::optional<Message> slownessOf(const Program& program) const override {
    const std::vector<const Call*> calls = program.calls();
    if (std::ranges::none_of(calls, multipliesInt8) && std::ranges::none_of(calls, wantsRoundedInputs))
      return std::nullopt;
    return message("MNN is slower on integers than on floats on x86 with AVX2. There, ", option("quantize", "weights"),
                   " in the normal memory mode is as fast as float");
  }

  // A subgraph finds its inputs and outputs by name, so no tensor can be two of them.
  SeparateOutputs separateOutputs() const override { return SeparateOutputs::OfEveryGraph; }
  bool holdsWideQuantized() const override { return false; }

 private:
  void arrange(Program& program) const override {
    keepDenseRows(program);
    packChannels(program);
  }
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  return std::make_unique<MnnWriter>(options, source);
}

std::vector<Profile> profiles() {
  return {{.runtimes = {&cpu, &exactIntegers, &nonFiniteNumbers, &slowKernels}, .narrowsInputs = true}};
}

}  // namespace ferry::mnn
