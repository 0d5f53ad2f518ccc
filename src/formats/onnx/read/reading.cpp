#include "formats/onnx/read/reading.h"

#include "formats/onnx/file.h"
#include "formats/onnx/read/ml/scores.h"
#include "formats/onnx/tensors.h"

namespace ferry::onnx {

Reading::Reading(Builder& b, const SourceOp& source, const Values& inputs, const NodeAttributes& attributes,
                 int variant, Notes& notes, const Translation* translation)
    : NodeContext(b, {inputs.begin(), inputs.end() - std::ssize(source.captures)}, attributes, source.hasOutput.size(),
                  variant),
      opset(source.opset),
      source_(source),
      captures_(inputs.end() - std::ssize(source.captures), inputs.end()),
      notes_(notes),
      translation_(translation) {}

Constant Reading::tensor(std::string_view name) const {
  if (!attributes.read(name)) invalid("it lacks the attribute ", name);
  const AttributeProto& attribute = *source_.attributes.find(name)->second;
  if (attribute.has_sparse_tensor()) return constantOf(*source_.file, attribute.sparse_tensor());
  return constantOf(*source_.file, attribute.t());
}

DType Reading::dtype(std::string_view name, std::optional<DType> fallback) const {
  const int64_t code = fallback ? integer(name, 0) : integer(name);
  if (code == 0 && fallback) return *fallback;
  if (dtypeOf(code) == DType::Other) unsupported("we cannot compute with ONNX's element type number ", code);
  return dtypeOf(code);
}

const Body& Reading::body(std::string_view name) const {
  const auto found = source_.bodies.find(name);
  if (found == source_.bodies.end()) invalid("it lacks the graph ", name);
  return found->second;
}

Values Reading::call(std::string_view name, Builder& builder, Values arguments) const {
  const Body& called = body(name);
  const auto captures = std::span(captures_).subspan(called.firstCapture, called.captureCount);
  arguments.insert(arguments.end(), captures.begin(), captures.end());
  return translation_->call(builder, *called.listing, arguments);
}

const std::map<std::string_view, const Respelling*>& allRespellings() {
  static const auto all = [] {
    std::map<std::string_view, const Respelling*> rows;
    for (const auto table :
         {attentionRespellings,   blockwiseRespellings,    controlFlowRespellings, convolutionRespellings,
          elementwiseRespellings, fusedRespellings,        generatorRespellings,   indexingRespellings,
          integerRespellings,     linearRespellings,       movementRespellings,    normalizationRespellings,
          poolingRespellings,     quantizationRespellings, recurrentRespellings,   reductionRespellings,
          samplingRespellings,    sequenceRespellings,     signalRespellings,      featureRespellings,
          linearModelRespellings, treeRespellings})
      for (const Respelling& row : table()) rows.emplace(row.op, &row);
    return rows;
  }();
  return all;
}

Expr respellAs(std::string_view op, const Reading& n, const Values& inputs) {
  const Respelling& row = *allRespellings().at(op);
  return {n.b, respell(row.read, n.with(inputs, row.variant)).at(0)};
}

}  // namespace ferry::onnx
