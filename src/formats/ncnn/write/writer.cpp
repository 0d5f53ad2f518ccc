#include "formats/ncnn/write/writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/kit/writer.h"
#include "formats/ncnn/write/cpu.h"
#include "formats/ncnn/write/ends.h"
#include "formats/ncnn/write/expressions.h"
#include "formats/ncnn/write/fusion.h"
#include "formats/ncnn/write/serialise.h"
#include "formats/ncnn/write/spelling.h"
#include "formats/ncnn/write/whole_numbers.h"
#include "formats/ncnn/write/wiring.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "passes/interface.h"

namespace ferry::ncnn {
namespace {

Refusal noIntegerKernel() { return {Limit::Quantization, "ncnn has no integer kernel for it", DType::Other}; }

// Limits that hold for every op.
Verdict checkTypes(const Node& node) {
  const Traits traits = node.op().traits();
  const bool converts = node.is<Cast>() || node.op().kind().seesQuantization;
  for (const Value* value : joined(node.inputs(), node.outputs())) {
    if (value->dtype() == DType::Other) return Refusal{Limit::Op, "ncnn's Mats hold only numbers"};
    if (std::ranges::contains(value->shape(), Dim(0)))
      return cannotRun(Limit::EmptyTensor, "on a tensor without elements");
    if (value->dtype() == DType::Float64 && !converts && !traits.onlyMoves)
      return Refusal{Limit::ElementType, "ncnn has no float64"};
    const bool movesCodes = node.op().kind().moves > 0 && value->element() == node.output()->element();
    if (value->isQuantized() && !converts && !traits.isLayer && (!movesCodes || value->element().isPerAxis()))
      return noIntegerKernel();
  }
  if (node.output()->isQuantized() && !converts && !node.input()->isQuantized()) return noIntegerKernel();
  return std::nullopt;
}

class NcnnWriter final : public Writer {
 public:
  NcnnWriter(const WriteOptions& options, const Annotations& source)
      : Writer(options, source,
               {conversionSpellings, convolutionSpellings, elementwiseSpellings, gatheringSpellings, imageSpellings,
                movementSpellings, productSpellings, recurrentSpellings, reductionSpellings}) {}

  SeparateOutputs separateOutputs() const override { return SeparateOutputs::None; }

  void prepare(Model& model) override {
    Signature& signature = model.signatures[0];
    if (!graph_ && model.problems.empty()) {
      for (size_t i = 0; i < signature.inputNames.size(); ++i)
        if (signature.graph->inputs()[i]->element() == DType::Int64) narrowInput(*signature.graph, i);
      inputTypes_ = typesOf(signature.graph->inputs());
      outputTypes_ = typesOf(signature.graph->outputs());
      isOneItem_ = reduceToOneItem(signature);
    }
    graph_ = signature.graph.get();
    wholeNumbers_ = {*signature.graph, options_.narrowing};
  }

  Spelled spell(Speller& out, const Node& node) const override {
    if (!node.subgraphs.empty()) return Refusal{Limit::Op, "ncnn has no branches or loops"};
    if (Verdict refusal = checkTypes(node)) return *refusal;
    Spelled spelled = Writer::spell(out, node);
    if (spelled.refusal) return spelled;

    // What is known of the values of a trial's graph must not outlive it.
    WholeNumbers ofTrial;
    WholeNumbers& numbers = &node.graph() == graph_ ? wholeNumbers_ : ofTrial;
    if (Verdict refusal = numbers.check(node)) return *refusal;
    spelled.results[0] = numbers.wrapped(out, node, spelled.results[0]);
    // A term that knows its value keeps its own type, which here is that of its Mat.
    for (size_t i = 0; i < spelled.results.size(); ++i)
      if (!spelled.results[i]->value) spelled.results[i]->value = node.output(i);
    return spelled;
  }

  Terms spellRun(Speller& out, const Signature& signature, const Terms& inputs) const override {
    return spellWithEnds(out, signature, inputs);
  }

  Written serialise(const Program& program, const Model& model) const override {
    Written written = ncnn::serialise(program, model, options_.outputName);
    written.oldestRuntime = oldestReleaseFor(program);
    for (const Type& type : inputTypes_) written.inputs.push_back({type, describeMat(type, true, isOneItem_)});
    for (const Type& type : outputTypes_) written.outputs.push_back({type, describeMat(type, false, isOneItem_)});
    return written;
  }

 private:
  void arrange(Program& program) const override {
    if (isOneItem_ && std::ranges::any_of(program.calls(), touchesBatch))
      unsupported("a layer needs a batch of its own within the model's, and a Mat has only one; ",
                  option("inputShapes"), " may settle that");
    fuseLayers(program);
    writeExpressions(program);
    wire(program);
  }

  const Graph* graph_ = nullptr;
  mutable WholeNumbers wholeNumbers_;
  bool isOneItem_ = false;
  Types inputTypes_;
  Types outputTypes_;
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source) {
  return std::make_unique<NcnnWriter>(options, source);
}

std::vector<Profile> profiles() { return {{.runtimes = {&cpu}, .roundsWithinLayers = true}}; }

}  // namespace ferry::ncnn
