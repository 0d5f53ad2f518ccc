#include "formats/mindspore/write/writer.h"

#include "base/error.h"
#include "formats/mindspore/write/flatten.h"
#include "formats/mindspore/write/runtimes.h"
#include "formats/mindspore/write/serialise.h"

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

 private:
  void arrange(Program& program) const override {
    if (program.blocks[0].inputs.empty()) unsupported("the model has no inputs, and MindSpore Lite needs one");
    flatten(program);
  }
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  return std::make_unique<MindSporeWriter>(options, source);
}

std::vector<Profile> profiles() {
  return {{.runtimes = {&mindSporeLite, &int8Kernels, &slowKernels}},
          {.name = "harmonyos",
           .device = "the operators that HarmonyOS lists",
           .runtimes = {&mindSporeLite, &int8Kernels, &harmonyOs},
           .narrowsInputs = true}};
}

}  // namespace ferry::mindspore
