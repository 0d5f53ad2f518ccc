#include "api/trial.h"

#include "base/error.h"
#include "eval/comparison.h"
#include "passes/interface.h"
#include "passes/quantize/pixels.h"

namespace ferry {
namespace {

// `type` is that of its numbers in this run. Three axes that start with 1 are mostly a batch of boxes or of tokens.
std::optional<Layout> layoutOfOutput(Value* output, const Type& type) {
  if (type.rank() == 3 && type.dim(0) == 1) return std::nullopt;
  const std::optional<Layout> layout = imageLayoutOf(output);
  return layout ? layout : imageLayoutByShape(type);
}

}  // namespace

Trial trySample(const Pairing& models, size_t index) {
  if (models.samples.count == 0) badUsage("there is no sample to try; give one with ", option("data"));
  if (index >= models.samples.count) badUsage(option("sample"), " must be less than ", models.samples.count);
  const Signature& signature = models.source.signatures[0];
  std::vector<std::pair<Tensor, Tensor>> outputs;
  try {
    outputs = outputsOfBoth(*signature.graph, *models.converted.signatures[0].graph, models.samples.load(index));
  } catch (const Error& error) {
    if (error.code != ErrorCode::InvalidModel) throw;
    badUsage("the model does not run on this sample: ", error.message);
  }
  Trial trial{.samples = models.samples.count, .labels = models.source.annotations.labels};
  for (const auto& [source, result] : outputs) {
    const size_t place = trial.outputs.size();
    trial.outputs.push_back({signature.outputNames[place],
                             layoutOfOutput(signature.graph->outputs()[place], source.type()),
                             source.converted(DType::Float32), result.converted(DType::Float32)});
  }
  return trial;
}

}  // namespace ferry
