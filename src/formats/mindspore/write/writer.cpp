#include "formats/mindspore/write/writer.h"

#include <algorithm>

#include "base/words.h"
#include "formats/mindspore/write/harmony.h"
#include "formats/mindspore/write/spelling.h"
#include "rewrite/analysis/wasteful_convolutions.h"

namespace ferry::mindspore {
namespace {

void checkEnd(const std::string& name, const Type& type) {
  using enum DType;
  const std::vector<DType> dtypes{Float32, Int32, Int64, Int8, UInt8, Bool};
  if (std::ranges::count(dtypes, type.dtype()) == 0)
    unsupported(name, " is ", type.dtype(), ", which MindSpore Lite cannot take or give");
  if (type.rank() > highestRank)
    unsupported(name, " has ", type.rank(), " axes, and MindSpore Lite allows ", highestRank);
  if (std::ranges::count(type.shape(), Dim(0)) > 0)
    unsupported(name, " has no elements, and MindSpore Lite cannot take or give such a tensor");
}

Verdict judgeSpeed(const Node& node) {
  const bool hasPhases = hasCheapPhases(node, /*mostGrowth=*/1);
  if (!hasPhases && !sparselySeenAxis(node)) return std::nullopt;
  return Refusal{
      .limit = hasPhases ? Limit::Op : Limit::Attribute, .reason = "MindSpore Lite is slow at it", .isAdvice = true};
}

class MindSporeWriter final : public Writer {
 public:
  explicit MindSporeWriter(WriteOptions options) : options_(std::move(options)) {}

  Verdict judge(const Node& node) const override {
    const Verdict refusal = judgeNode(node);
    return refusal || preferred() ? refusal : judgeSpeed(node);
  }
  const Target* preferred() const override { return options_.profile.empty() ? nullptr : &harmonyTarget(); }

  Written write(Model& model) const override {
    const Signature& signature = model.signatures[0];
    Graph& graph = *signature.graph;
    if (graph.inputs().empty()) unsupported("the model has no inputs, and MindSpore Lite needs one");
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      checkEnd("the input " + signature.inputNames[i], graph.inputs()[i]->type());
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      checkEnd("the output " + signature.outputNames[i], graph.outputs()[i]->type());

    Program program;
    TensorIndices inputs;
    for (const Value* input : graph.inputs())
      inputs.push_back(program.add({.name = input->name, .type = input->type(), .isModelInput = true}));
    Emitter emitter(program, graph, *this, model, inputs);

    flatten(program, inputs, emitter.emitMain());
    Written written = serialise(program, signature, options_.outputName);
    if (const auto unlisted = unlistedOps(written.ops); preferred() && !unlisted.empty())
      written.warnings.push_back(text("the file uses ", enumerate(unlisted), ", which HarmonyOS does not list"));
    return written;
  }

 private:
  WriteOptions options_;
};

}  // namespace

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& /*source*/) {
  return std::make_unique<MindSporeWriter>(options);
}

std::vector<std::string> writtenOps() {
  return splitAt(' ',
                 "Abs Activation AddFusion ArgMaxFusion ArgMinFusion AvgPoolFusion BroadcastTo Call Cast Ceil Concat "
                 "Conv2DFusion Conv2dTransposeFusion CumSum DepthToSpace DivFusion Equal Erf ExpFusion Floor "
                 "FloorDiv FloorMod FullConnection Gather GatherNd Greater GreaterEqual LRN LSTM LayerNormFusion "
                 "Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr MatMulFusion MaxPoolFusion Maximum "
                 "Minimum Mod MulFusion Neg NonMaxSuppression NotEqual PReLUFusion PadFusion PartialFusion PowFusion "
                 "QuantDTypeCast Range ReduceFusion Reshape Resize ScatterNdUpdate Shape Sin Softmax SpaceToDepth "
                 "Split Square SquaredDifference Squeeze StridedSlice SubFusion Switch TensorScatterAdd TileFusion "
                 "TopKFusion Transpose UniformReal Unsqueeze Where ");
}

}  // namespace ferry::mindspore
