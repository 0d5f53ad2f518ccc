#include "formats/mindspore/write/serialise.h"

#include <algorithm>

#include "base/plan.h"
#include "formats/encodings/flatbuffer/streamed_builder.h"
#include "formats/kit/flatbuffer_table.h"
#include "formats/mindspore/data_types.h"

namespace ferry::mindspore {
namespace {

// The oldest runtime that these files are tested in. Without a version, newer ones misread quantized nodes.
constexpr const char* runtimeVersion = "MindSpore Lite 2.0.0";
constexpr int32_t onnxFramework = 2;

constexpr std::string_view weightsMagic = "\x78\x56\x34\x12";
constexpr size_t weightsHeaderSize = 4096;
constexpr int64_t smallestExternalSize = 4096;

template <class Table>
using Tables = std::vector<flatbuffers::Offset<Table>>;

using Indices = std::vector<uint32_t>;

bool isRepacked(const Term& term) { return integerIn(term.attributes, "is_repacked") != 0; }

std::optional<Constant> contentOf(const Term& term) {
  if (!term.constant()) return std::nullopt;
  return isRepacked(term) ? *term.constant() : term.constant()->converted(storedAs(term.element()));
}

// Its type says float32, since its scale is only known as the model runs.
bool holdsSteps(const Term* term) { return term->isMadeBy("DynamicQuant"); }

DType storedTypeOf(const Term& term) { return holdsSteps(&term) ? DType::Int8 : storedAs(term.dtype()).dtype; }

fb::QuantType quantTypeOf(const Call& call) {
  if (std::ranges::any_of(joined(call.inputs, call.outputs), holdsSteps)) return fb::QuantType::Dynamic;
  return call.op != "QuantDTypeCast" && call.output().isQuantized() ? fb::QuantType::Full : fb::QuantType::None;
}

class Serialiser {
 public:
  Serialiser(const Model& model, const std::string& fileName)
      : fileName_(fileName), weightsName_(fileName + "w"), nodeNames_(model), tensorNames_(model) {}

  Written serialise(const Program& program) {
    const Block& last =
        *std::ranges::find_if(program.blocks, [](const Block& block) { return block.outputs[0]->isEnd; });
    for (const Term* end : joined(program.blocks[0].inputs, last.outputs)) tensorNames_.reserve(end->name);
    const Indices inputs = indicesOf(program.blocks[0].inputs);
    Tables<fb::Subgraph> subgraphs;
    for (const Block& block : program.blocks) subgraphs.push_back(write(block, subgraphs.size()));
    const Indices outputs = indicesOf(last.outputs);

    if (!out_.hasRoomFor(terms_.size(), weightBytes())) startWeightsFile();
    Tables<fb::Tensor> tensors;
    for (const Term* term : terms_) tensors.push_back(write(*term));
    const auto root = fb::CreateMetaGraphDirect(out_, nullptr, runtimeVersion, onnxFramework, &inputs, &outputs,
                                                &nodes_, &tensors, &subgraphs);
    written_.files.push_back({fileName_, out_.finish(root.Union(), fb::MetaGraphIdentifier())});
    if (weights_) written_.files.push_back({weightsName_, weights_});
    return std::move(written_);
  }

 private:
  // A term that is written already, and can stand for this input of a call too.
  const Term* twinOf(const Call& call, size_t slot) {
    const Term* term = call.inputs[slot];
    if (term->holdsSizes && term->constant())
      return sizeLists_.emplace(joined(term->constant()->ints(), {term->rank()}), term).first->second;
    if (!isRepacked(*term)) return term;
    // The runtime caches repacked weights by their address alone, so kernels that may pack differently cannot share
    // them.
    auto& users = repacked_[{term->constant()->identity(), slot}];
    for (const Call* user : users)
      if (user->node->op() == call.node->op() && typesOf(user->node->inputs()) == typesOf(call.node->inputs()))
        return user->inputs[slot];
    users.push_back(&call);
    return term;
  }

  uint32_t indexOf(const Term* term) {
    const auto [entry, isNew] = indices_.emplace(term, terms_.size());
    if (isNew) terms_.push_back(term);
    return entry->second;
  }

  Indices indicesOf(const Terms& terms) {
    Indices indices;
    for (const Term* term : terms) indices.push_back(indexOf(term));
    return indices;
  }

  flatbuffers::Offset<fb::Subgraph> write(const Block& block, size_t number) {
    const Indices inputs = indicesOf(block.inputs);
    Indices nodes;
    std::set<uint32_t> touched(inputs.begin(), inputs.end());
    for (const Call* call : block.calls) {
      nodes.push_back(static_cast<uint32_t>(nodes_.size()));
      nodes_.push_back(write(*call, touched));
    }
    const Indices tensors(touched.begin(), touched.end());
    const Indices outputs = indicesOf(block.outputs);
    return fb::CreateSubgraphDirect(out_, text("subgraph_", number).c_str(), &inputs, &outputs, &nodes, &tensors);
  }

  flatbuffers::Offset<fb::Node> write(const Call& call, std::set<uint32_t>& touched) {
    Indices inputs;
    for (size_t slot = 0; slot < call.inputs.size(); ++slot) inputs.push_back(indexOf(twinOf(call, slot)));
    const Indices outputs = indicesOf(call.outputs);
    for (const uint32_t index : joined(inputs, outputs)) touched.insert(index);

    const std::string name = nodeNames_.claim(call);
    written_.ops.push_back({std::string(call.op), name, originOf(call)});
    // The runtime wants a table even where there are no attributes.
    const auto [kind, attributes] = primitives_.write(out_, call.op, call.attributes);
    const auto primitive = fb::CreatePrimitive(out_, static_cast<fb::Kind>(kind), attributes);
    return fb::CreateNodeDirect(out_, name.c_str(), primitive, &inputs, &outputs, quantTypeOf(call));
  }

  flatbuffers::Offset<fb::Tensor> write(const Term& tensor) {
    const std::optional<Constant> constant = contentOf(tensor);
    const Ints sizes = tensor.type.isRanked() ? sizesOr(tensor.type.shape(), -1) : Ints();
    const auto dims = out_.CreateVector(std::vector<int32_t>(sizes.begin(), sizes.end()));
    const auto label = out_.CreateString(tensorNames_.claim(tensor));
    const Tables<fb::QuantParam> parameters = write(tensor.element());
    const auto quantization = parameters.empty() ? 0 : out_.CreateVector(parameters);
    const bool isExternal = weights_ && constant && constant->byteCount() >= smallestExternalSize;
    const auto external = isExternal ? out_.CreateVector(Tables<fb::ExternalData>{store(*constant)}) : 0;

    fb::TensorBuilder table(out_);
    table.add_role(constant ? fb::TensorRole::Constant : fb::TensorRole::Computed);
    table.add_data_type(codeOf(constant ? constant->dtype() : storedTypeOf(tensor)));
    table.add_dims(dims);
    table.add_format(fb::Format::NHWC);
    table.add_name(label);
    table.add_quantization(quantization);
    table.add_external(external);
    if (constant && !isExternal) out_.addPayload(fb::Tensor::VT_DATA, constant->bytes());
    return table.Finish();
  }

  // Plain int8 gets scale 1, since only the quantizing cast converts it.
  Tables<fb::QuantParam> write(const Element& element) {
    if (!element.isQuantized() && element.dtype != DType::Int8) return {};
    const Quantization parameters = element.isQuantized() ? *element.quantization : Quantization{{1}, {0}};
    Tables<fb::QuantParam> tables;
    for (size_t i = 0; i < parameters.scales.size(); ++i)
      tables.push_back(fb::CreateQuantParam(out_, parameters.scales[i], static_cast<int32_t>(parameters.zeroPoints[i]),
                                            /*bits=*/8, /*is_set=*/true, /*variance_correction=*/1,
                                            /*mean_correction=*/0, codeOf(element.dtype)));
    return tables;
  }

  uint64_t weightBytes() const {
    uint64_t total = 0;
    for (const Term* term : terms_) total += term->constant() ? contentOf(*term)->byteCount() : 0;
    return total;
  }

  void startWeightsFile() {
    weights_ = std::make_shared<Plan>();
    weights_->append(weightsMagic);
    weights_->appendZeros(weightsHeaderSize - weightsMagic.size());
    written_.warnings.push_back(
        text("the weights are in ", weightsName_, ", which MindSpore Lite 2.0 looks for in the working directory"));
  }

  flatbuffers::Offset<fb::ExternalData> store(const Constant& constant) {
    const auto offset = static_cast<int64_t>(weights_->size());
    weights_->append(constant.bytes());
    return fb::CreateExternalData(out_, out_.CreateSharedString(""), out_.CreateSharedString(weightsName_), offset,
                                  constant.byteCount());
  }

  StreamedBuilder out_;
  UnionWriter primitives_{fb::MetaGraphBinarySchema::data(), "ferry.mindspore.fb.Kind"};
  std::vector<const Term*> terms_;
  std::map<const Term*, uint32_t> indices_;
  std::map<Ints, const Term*> sizeLists_;
  std::map<std::pair<std::pair<const Source*, Ints>, size_t>, std::vector<const Call*>>
      repacked_;  // by weights and slot
  std::string fileName_;
  std::string weightsName_;
  std::shared_ptr<Plan> weights_;
  Tables<fb::Node> nodes_;
  Namer nodeNames_;
  Namer tensorNames_;
  Written written_;
};

}  // namespace

Written serialise(const Program& program, const Model& model, const std::string& fileName) {
  return Serialiser(model, fileName).serialise(program);
}

}  // namespace ferry::mindspore
