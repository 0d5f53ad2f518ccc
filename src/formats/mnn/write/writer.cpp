#include "formats/mnn/write/writer.h"

#include "formats/mnn/write/packing.h"
#include "formats/mnn/write/runtimes.h"
#include "formats/mnn/write/serialise.h"

namespace ferry::mnn {
namespace {

class MnnWriter final : public Writer {
 public:
  MnnWriter(const WriteOptions& options, const Annotations& source)
      : Writer(options, source,
               {elementwiseSpellings, movementSpellings, layerSpellings, imageSpellings, selectionSpellings,
                conversionSpellings, controlSpellings}) {}

  Written serialise(const Program& program, const Model& model) const override {
    return mnn::serialise(program, model, options_.outputName);
  }

  // A subgraph finds its inputs and outputs by name, so no tensor can be two of them.
  SeparateOutputs separateOutputs() const override { return SeparateOutputs::OfEveryGraph; }
  bool holdsWideQuantized() const override { return false; }

 private:
  void arrange(Program& program) const override { packChannels(program); }
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  return std::make_unique<MnnWriter>(options, source);
}

std::vector<Profile> profiles() {
  return {{.runtimes = {&cpu, &exactIntegers, &nonFiniteNumbers}, .narrowsInputs = true}};
}

}  // namespace ferry::mnn
