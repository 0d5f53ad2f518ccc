#include "formats/mnn/write/serialise.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/words.h"
#include "formats/mnn/write/weights.h"

namespace ferry::mnn {
namespace {

using flatbuffers::Offset;
using Indices = std::vector<int32_t>;
using Names = std::vector<std::string>;

// The ops whose table is not named after them.
constexpr auto sharedTables = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Concat Softmax", "Axis"},
    {"ArgMin", "ArgMax"},
    {"RNN", "LSTM"},
    {"ScatterNd", "BinaryOp"},
    {"FloatToInt8 Int8ToFloat", "Int8"},
});

std::optional<int64_t> numberOf(const char* enumName, std::string_view member) {
  const reflection::Schema& schema = *reflection::GetSchema(fb::NetBinarySchema::data());
  for (const reflection::EnumVal* value : *schema.enums()->LookupByKey(text("ferry.mnn.fb.", enumName))->values())
    if (value->name()->string_view() == member) return value->value();
  return std::nullopt;
}

// The ops and tensors of the model, or of one subgraph.
struct Scope {
  Names namesOf(const Indices& tensors) const {
    Names chosen;
    for (const int32_t tensor : tensors) chosen.push_back(names[tensor]);
    return chosen;
  }

  std::string name;
  std::vector<Offset<fb::Op>> ops;
  Names names;
  Indices inputs;
  Indices outputs;
  std::map<const Term*, int32_t> indices;
  std::map<Ints, int32_t> sizeLists;
  std::map<int32_t, Offset<fb::TensorScale>> scales;
};

class Serialiser {
 public:
  Serialiser(const Model& model, std::shared_ptr<Plan> external)
      : external_(std::move(external)), weights_(out_, tables_, external_.get()), names_(model), opNames_(model) {}

  Written serialise(const Block& main, const std::string& fileName) {
    for (const Term* end : joined(main.inputs, main.outputs)) names_.reserve(end->name);
    const Scope scope = write(main);
    const auto businessCode = out_.CreateString("tensorferry");
    const auto ops = out_.CreateVector(scope.ops);
    const auto outputs = out_.CreateVectorOfStrings(scope.namesOf(scope.outputs));
    const auto tensors = out_.CreateVectorOfStrings(scope.names);
    const auto subgraphs = subgraphs_.empty() ? 0 : out_.CreateVector(subgraphs_);
    const auto descriptions = describe(scope);
    fb::NetBuilder net(out_);
    net.add_descriptions(descriptions);
    net.add_business_code(businessCode);
    net.add_ops(ops);
    net.add_outputs(outputs);
    net.add_framework(fb::Framework::Onnx);
    net.add_tensors(tensors);
    net.add_subgraphs(subgraphs);
    written_.files.push_back({fileName, out_.finish(net.Finish().Union(), nullptr)});
    if (external_) written_.files.push_back({fileName + ".weight", external_});
    return std::move(written_);
  }

 private:
  Scope write(const Block& block) {
    Scope scope;
    for (const Term* input : block.inputs) {
      const Attributes declared{{"dims", input->type.isRanked() ? sizesOr(input->shape(), -1) : Ints()},
                                {"data_type", codeOf(input->dtype())},
                                {"format", fb::Format::NCHW}};
      scope.inputs.push_back(addSource(scope, *input, fb::Kind::Input, tables_.write(out_, "Input", declared)));
    }
    for (const Call* call : block.calls) write(scope, *call);
    for (const Term* output : block.outputs) scope.outputs.push_back(indexOf(scope, *output));
    return scope;
  }

  int32_t addTensor(Scope& scope, const Term& term) {
    scope.names.push_back(names_.claim(term));
    return scope.indices[&term] = static_cast<int32_t>(scope.names.size() - 1);
  }

  void addOp(Scope& scope, fb::Kind kind, const std::string& name, const Indices& inputs, const Indices& outputs,
             UnionWriter::Member parameter) {
    scope.ops.push_back(fb::CreateOpDirect(out_, &inputs, static_cast<fb::Parameter>(parameter.tag), parameter.table,
                                           name.c_str(), &outputs, kind, fb::Format::NCHW));
  }

  // Inputs and constants are ops too.
  int32_t addSource(Scope& scope, const Term& term, fb::Kind kind, UnionWriter::Member parameter) {
    const int32_t index = addTensor(scope, term);
    addOp(scope, kind, scope.names[index], {}, {index}, parameter);
    return index;
  }

  int32_t indexOf(Scope& scope, const Term& term) {
    if (const auto known = scope.indices.find(&term); known != scope.indices.end()) return known->second;
    if (!term.holdsSizes) return addSource(scope, term, fb::Kind::Const, weights_.constant(term));
    const auto [list, isNew] = scope.sizeLists.try_emplace(joined(term.constant()->ints(), {term.rank()}));
    if (isNew) list->second = addSource(scope, term, fb::Kind::Const, weights_.constant(term));
    return list->second;
  }

  void write(Scope& scope, const Call& call) {
    Indices inputs;
    for (const Term* input : call.inputs)
      if (!isEmbedded(*input)) inputs.push_back(indexOf(scope, *input));
    Indices outputs;
    for (const Term* output : call.outputs) outputs.push_back(addTensor(scope, *output));
    const std::string name = opNames_.claim(call);
    written_.ops.push_back({std::string(call.op), name, originOf(call)});
    // This kernel takes its scales and its bounds from its tensors.
    if (call.op == "ConvInt8") {
      if (!scope.scales.contains(inputs[0])) scope.scales[inputs[0]] = scaleOf(call.input(), INT8_MIN, INT8_MAX);
      scope.scales[outputs[0]] = scaleOf(call.output(), call.integer("min"), call.integer("max"));
    }

    if (const std::optional<int64_t> kind = numberOf("Kind", call.op))
      return addOp(scope, static_cast<fb::Kind>(*kind), name, inputs, outputs, parameterOf(call));
    const bool isUnary = inputs.size() == 1;
    const fb::Kind kind = isUnary ? fb::Kind::UnaryOp : fb::Kind::BinaryOp;
    Attributes attributes = call.attributes;
    attributes.emplace_back("function", *numberOf(isUnary ? "UnaryFunction" : "BinaryFunction", call.op));
    addOp(scope, kind, name, inputs, outputs, tables_.write(out_, fb::EnumNameKind(kind), attributes));
  }

  Offset<fb::TensorScale> scaleOf(const Term& term, int64_t min, int64_t max) {
    const Quantization& grid = *term.element().quantization;
    return fb::CreateTensorScale(out_, static_cast<float>(grid.scales[0]), static_cast<float>(grid.zeroPoints[0]),
                                 static_cast<float>(min), static_cast<float>(max), fb::DataType::Int8);
  }

  Offset<flatbuffers::Vector<Offset<fb::Description>>> describe(const Scope& scope) {
    std::vector<Offset<fb::Description>> tables;
    for (const auto& [tensor, scale] : scope.scales)
      tables.push_back(fb::CreateDescription(out_, /*blob=*/0, tensor, /*name=*/0, /*regions=*/0, scale));
    return tables.empty() ? 0 : out_.CreateVector(tables);
  }

  UnionWriter::Member parameterOf(const Call& call) {
    if (call.op == "If") return branches(call);
    if (call.op == "While") return loop(call);
    if (call.anyInput(isEmbedded) || call.op == "Convolution") return weights_.parameterOf(call);
    // Without a table, its result has a row for every element, true or not.
    if (call.op == "Where") return tables_.write(out_, "Extra", {});
    if (call.attributes.empty()) return {};
    const auto shared =
        std::ranges::find_if(sharedTables, [&](const auto& row) { return hasWord(row.first, call.op); });
    return tables_.write(out_, shared == sharedTables.end() ? call.op : shared->second, call.attributes);
  }

  // The runtime loads subgraphs in order, so those that this one calls come before it.
  Scope addSubgraph(const Block& block) {
    Scope scope = write(block);
    scope.name = text("subgraph_", subgraphs_.size());
    const auto name = out_.CreateString(scope.name);
    const auto inputs = out_.CreateVector(scope.inputs);
    const auto outputs = out_.CreateVector(scope.outputs);
    const auto tensors = out_.CreateVectorOfStrings(scope.names);
    const auto ops = out_.CreateVector(scope.ops);
    subgraphs_.push_back(fb::CreateSubgraph(out_, name, inputs, outputs, tensors, ops, describe(scope)));
    return scope;
  }

  Offset<flatbuffers::Vector<Offset<fb::Names>>> write(const std::vector<Names>& lists) {
    std::vector<Offset<fb::Names>> tables;
    for (const Names& names : lists) tables.push_back(fb::CreateNames(out_, out_.CreateVectorOfStrings(names)));
    return out_.CreateVector(tables);
  }

  // For each operand, the tensors that it feeds.
  static std::vector<Names> inputsOfBoth(const Scope& first, const Scope& second) {
    std::vector<Names> lists;
    for (size_t i = 0; i < first.inputs.size(); ++i)
      lists.push_back({first.names[first.inputs[i]], second.names[second.inputs[i]]});
    return lists;
  }

  UnionWriter::Member branches(const Call& call) {
    const Scope ifTrue = addSubgraph(call.blocks[0]);
    const Scope ifFalse = addSubgraph(call.blocks[1]);
    const auto inputs = write(joined(std::vector<Names>(1), inputsOfBoth(ifTrue, ifFalse)));
    const auto thenGraph = out_.CreateString(ifTrue.name);
    const auto elseGraph = out_.CreateString(ifFalse.name);
    return {static_cast<int64_t>(fb::Parameter::If), fb::CreateIf(out_, thenGraph, elseGraph, inputs).Union()};
  }

  // An update goes from a result of the body to an input, and the loop's results are named as the body's inputs.
  UnionWriter::Member loop(const Call& call) {
    const Scope test = addSubgraph(call.blocks[0]);
    const Scope pass = addSubgraph(call.blocks[1]);
    const std::vector<Names> fed = inputsOfBoth(test, pass);
    std::vector<Names> moves;
    Names variables;
    for (const std::string& next : pass.namesOf(pass.outputs)) {
      for (const std::string& input : fed[variables.size()]) moves.push_back({next, input});
      variables.push_back(fed[variables.size()].back());
    }
    const auto condition = out_.CreateString(test.name);
    const auto body = out_.CreateString(pass.name);
    const auto inputs = write(fed);
    const auto outputs = out_.CreateVectorOfStrings(variables);
    const auto table = fb::CreateWhile(out_, condition, body, inputs, outputs, write(moves));
    return {static_cast<int64_t>(fb::Parameter::While), table.Union()};
  }

  StreamedBuilder out_;
  UnionWriter tables_{fb::NetBinarySchema::data(), "ferry.mnn.fb.Parameter"};
  std::shared_ptr<Plan> external_;
  WeightTables weights_;
  std::vector<Offset<fb::Subgraph>> subgraphs_;
  Namer names_;
  Namer opNames_;
  Written written_;
};

bool fitsOneFile(const Program& program) {
  constexpr uint64_t roomForOp = 1024;
  std::set<const Term*> constants;
  uint64_t bytes = 0;
  for (const Call* call : program.calls()) {
    bytes += roomForOp;
    for (const Term* input : call->inputs)
      if (input->constant() && constants.insert(input).second) bytes += contentOf(*input).byteCount();
  }
  return StreamedBuilder().hasRoomFor(constants.size(), bytes);
}

}  // namespace

Written serialise(const Program& program, const Model& model, const std::string& fileName) {
  return Serialiser(model, fitsOneFile(program) ? nullptr : std::make_shared<Plan>())
      .serialise(program.blocks[0], fileName);
}

}  // namespace ferry::mnn
