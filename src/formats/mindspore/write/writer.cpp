#include "formats/mindspore/write/writer.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/words.h"
#include "formats/mindspore/write/flatten.h"
#include "formats/mindspore/write/runtimes.h"
#include "formats/mindspore/write/serialise.h"
#include "formats/mindspore/write/unranked_inputs.h"

namespace ferry::mindspore {
namespace {

class MindSporeWriter final : public Writer {
 public:
  MindSporeWriter(const WriteOptions& options, const Annotations& source)
      : Writer(options, source,
               {elementwiseSpellings, movementSpellings, layerSpellings, imageSpellings, selectionSpellings,
                conversionSpellings, controlSpellings}) {}

  Written serialise(const Program& program, const Model& model) const override {
    return mindspore::serialise(program, model, options_.outputName);
  }

  bool holdsWideQuantized() const override { return false; }

  std::optional<Message> slownessOf(const Program& program) const override {
    const auto multipliesIntegers = [](const Call* call) {
      return hasWord("Conv2DFusion FullConnection MatMulFusion", call->op) && touchesQuantized(*call);
    };
    if (std::ranges::none_of(program.calls(), multipliesIntegers)) return std::nullopt;
    return message(
        "MindSpore Lite has fast integer kernels only for ARM, and on x86 is up to 100 times slower than on floats. "
        "There, ",
        option("quantize", "fp16"), " is as fast as float");
  }

 private:
  void arrange(Program& program) const override {
    if (program.blocks[0].inputs.empty()) unsupported("the model has no inputs, and MindSpore Lite needs one");
    checkUnrankedInputs(program.blocks[0].inputs);
    std::set<std::string> names;
    for (const Term* output : program.blocks[0].outputs)
      if (!names.insert(output->name).second)
        unsupported("the output ", output->name,
                    " is listed twice, and MindSpore Lite tells outputs apart by name. List each once with ",
                    option("outputs"));
    flatten(program);
  }
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  return std::make_unique<MindSporeWriter>(options, source);
}

std::vector<Profile> profiles() {
  // Cures apply in this order. Those that change a call's sizes or operands come before those that guard them.
  const std::vector<const Runtime*> cpu{&mindSporeLite,    &emptyTensors,  &windowKernels,  &int8Kernels,
                                        &nonFiniteNumbers, &floatAccuracy, &shapeInference, &memorySharing};
  return {{.runtimes = joined(cpu, {&slowKernels})},
          {.name = "harmonyos",
           .device = "the operators that HarmonyOS lists",
           .runtimes = joined(cpu, {&harmonyOs}),
           .narrowsInputs = true}};
}

}  // namespace ferry::mindspore
