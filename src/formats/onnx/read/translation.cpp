#include "formats/onnx/read/translation.h"

#include <algorithm>

#include "base/words.h"
#include "formats/onnx/container.h"
#include "formats/onnx/file.h"
#include "formats/onnx/read/attributes.h"
#include "formats/onnx/read/reading.h"
#include "ir/core_ops.h"

namespace ferry::onnx {
namespace {

using SourceOpPtr = std::shared_ptr<const SourceOp>;

bool isForTraining(const SourceOp& source) {
  const auto mode = source.attributes.find("training_mode");
  return source.proto->domain().ends_with(".training") || source.op.ends_with("Grad") ||
         (mode != source.attributes.end() && mode->second->i() != 0) ||
         (source.op == "BatchNormalization" && std::ranges::count(source.hasOutput, true) > 1);
}

Values refuseTraining(const Translation& /*t*/) {
  unsupported("it belongs to a training graph, and we convert only for inference; export the model in evaluation mode");
}

// Why no other format can have an op that we do not respell; empty if we know nothing of it.
std::string_view obstacleIn(const SourceOp& source) {
  if (source.op == "ai.onnx.ml.ZipMap")
    return "it turns the scores into dictionaries, which only ONNX has; its input has the same numbers";
  if (hasWord("ai.onnx.ml.CastMap ai.onnx.ml.CategoryMapper ai.onnx.ml.DictVectorizer", source.op))
    return "it works on strings or dictionaries, which only ONNX has";
  if (source.op.starts_with("com.microsoft.nchwc.") || source.op.starts_with("com.ms.internal.nhwc.") ||
      source.op.starts_with("com.microsoft.Nhwc"))
    return "ONNX Runtime laid it out for the processor that saved the file; convert the original, or save it again "
           "with graph_optimization_level = ORT_ENABLE_EXTENDED";
  return {};
}

Values present(Values inputs) {
  std::erase(inputs, nullptr);
  return inputs;
}

// One for each of the node's outputs, null where it is left out.
Values spread(const Values& values, const std::vector<bool>& isPresent) {
  Values all;
  auto next = values.begin();
  for (const bool has : isPresent) all.push_back(has ? *next++ : nullptr);
  return all;
}

Values respell(Builder& b, const SourceOp& source, const Values& inputs, const NodeAttributes& attributes, Notes& notes,
               const Translation* translation) {
  const Respelling& row = *allRespellings().at(source.op);
  notes.keep = row.keep;
  const Reading n(b, source, inputs, attributes, row.variant, notes, translation);
  Values results = respell(row.read, n);
  n.refuseFurtherInputs();
  results.resize(source.hasOutput.size());
  for (size_t i = 0; i < results.size(); ++i)
    if (!source.hasOutput[i]) results[i] = nullptr;
  return results;
}

// The same type, but a size with any symbol that is not `isKnown` becomes a new symbol.
Type withOwnSymbols(const Type& type, const std::function<bool(const Dim&)>& isKnown) {
  if (!type.isRanked()) return type;
  Shape shape = type.shape();
  for (Dim& dim : shape) {
    Shape symbols;
    dim.collectSymbols(symbols);
    if (!std::ranges::all_of(symbols, isKnown)) dim = Dim::symbol();
  }
  return type.withShape(std::move(shape));
}

Values keepOpaque(const Translation& t, const SourceOpPtr& source) {
  t.attributes.excuseAll();
  Opaque opaque{.family = std::string(family), .code = source->op, .original = source};
  for (size_t i = 0; i < source->hasOutput.size(); ++i) {
    const Type& declared = source->declaredResults[i];
    if (source->hasOutput[i]) opaque.results.push_back(withOwnSymbols(declared, [](const Dim&) { return false; }));
  }
  return spread(t.b.addAll(opaque, present(t.inputs)), source->hasOutput);
}

std::string identityOf(const SourceOp& source) {
  std::string identity = text(source.op, " ", source.opset);
  for (const auto& flags : {source.hasInput, source.hasOutput})
    for (const bool flag : flags) identity += flag ? '+' : '-';
  for (const auto& [name, attribute] : source.attributes) identity += name + attribute->SerializeAsString();
  return identity;
}

Values keepVerbatim(const Translation& t, const SourceOpPtr& source, const Values& respelled, const Dim& birth) {
  // Sizes that the respelling worked out at run time are read off the results instead.
  const auto isKnown = [&](const Dim& symbol) { return Dim::order(symbol, birth) < 0 && symbol.lowerBound() >= 0; };
  Verbatim verbatim{.source = source, .identity = identityOf(*source)};
  if (source->op.starts_with("Random") || source->op == "Bernoulli") verbatim.identity += text(t.b.graph().nodeCount());
  for (const Value* result : present(respelled)) verbatim.results.push_back(withOwnSymbols(result->type(), isKnown));
  return spread(t.b.addAll(verbatim, present(t.inputs)), source->hasOutput);
}

bool takesSeveralNodes(const Graph& graph, const Node* previous, const Values& results) {
  int count = 0;
  for (const Node* node = graph.last(); node != previous; node = node->previous())
    count += node->is<Sizes>() || node->is<Dequantize>() ? 0 : 1;
  const auto isComputed = [](const Value* value) { return value && !weightsOf(value) && !value->producedBy<Sizes>(); };
  return count > 1 && std::ranges::any_of(results, isComputed);
}

bool isForeign(const Value* value) {
  return value && value->dtype() == DType::Other && !value->producedBy<Container>();
}

Values respellOrKeep(const Translation& t, const SourceOpPtr& source) {
  if (std::ranges::any_of(t.inputs, isForeign)) return keepOpaque(t, source);
  const Node* previous = t.b.graph().last();
  const Dim birth = Dim::symbol();
  Notes notes;
  Values results;
  try {
    results = respell(t.b, *source, t.inputs, t.attributes, notes, &t);
    t.attributes.refuseUnread();
  } catch (const Error& error) {
    if (error.code != ErrorCode::Unsupported) throw;
    return keepOpaque(t, source);
  }
  const Keep keep = notes.keep;
  if (std::ssize(present(results)) < std::ranges::count(source->hasOutput, true))
    return keep == Keep::Never ? results : keepOpaque(t, source);
  const bool isKept =
      keep == Keep::Always || (keep == Keep::IfShorter && takesSeveralNodes(t.b.graph(), previous, results));
  return isKept ? keepVerbatim(t, source, results, birth) : results;
}

Values respellOrRefuse(const Translation& t, const SourceOp& source) {
  if (std::ranges::any_of(t.inputs, isForeign))
    unsupported("it works on strings or another type of value that only ONNX has");
  Notes notes;
  Values results = respell(t.b, source, t.inputs, t.attributes, notes, &t);
  if (!notes.obstacle.empty()) unsupported(notes.obstacle);
  return results;
}

Values callFunction(const Translation& t, const SourceOp& source) {
  t.attributes.excuseAll();  // they reach the nodes of the body that refer to them
  return t.call(t.b, *source.bodies.find(functionBody)->second.listing, present(t.inputs));
}

}  // namespace

Values Verbatim::decompose(Builder& b, const Values& operands) const {
  Notes notes;
  const Values results = respell(b, *source, spread(operands, source->hasInput), attributesOf(*source), notes, nullptr);
  if (!notes.obstacle.empty()) unsupported(notes.obstacle);
  return present(results);
}

std::function<Values(const Translation&)> translatorFor(const SourceOpPtr& source, bool mayKeep) {
  if (source->bodies.contains(functionBody)) return [source](const Translation& t) { return callFunction(t, *source); };
  if (isForTraining(*source)) return refuseTraining;
  const bool isKnown = allRespellings().contains(source->op);
  if (!isKnown && !mayKeep) {
    const std::string_view obstacle = obstacleIn(*source);
    if (obstacle.empty()) return nullptr;
    return [obstacle](const Translation&) -> Values { unsupported(obstacle); };
  }
  if (!mayKeep) return [source](const Translation& t) { return respellOrRefuse(t, *source); };
  return [=](const Translation& t) { return isKnown ? respellOrKeep(t, source) : keepOpaque(t, source); };
}

}  // namespace ferry::onnx
