// From a program to the bytes of its file.
#include <algorithm>

#include "base/plan.h"
#include "base/text.h"
#include "formats/mindspore/data_types.h"
#include "formats/mindspore/write/program.h"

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

class Serialiser {
 public:
  Serialiser(Program& program, const std::string& fileName)
      : program_(program), out_(program.builder), fileName_(fileName), weightsName_(fileName + "w") {}

  Written serialise(const Signature& signature) {
    const TensorIndices& inputs = program_.subgraphs[0].inputs;
    std::vector<std::string> names(program_.tensors.size());
    for (size_t i = 0; i < inputs.size(); ++i) tensorNames_.reserve(names[inputs[i]] = signature.inputNames[i]);
    for (size_t i = 0; i < program_.outputs.size(); ++i)
      tensorNames_.reserve(names[program_.outputs[i]] = signature.outputNames[i]);

    Tables<fb::Subgraph> subgraphs;
    for (const Subgraph& subgraph : program_.subgraphs) subgraphs.push_back(write(subgraph, subgraphs.size()));

    if (!out_.hasRoomFor(program_.tensors.size(), weightBytes())) startWeightsFile();
    Tables<fb::Tensor> tensors;
    for (const ProgramTensor& tensor : program_.tensors) {
      const std::string& end = names[tensors.size()];
      tensors.push_back(write(tensor, end.empty() ? tensorNames_.claim(tensor.name) : end));
    }

    const auto root = fb::CreateMetaGraphDirect(out_, nullptr, runtimeVersion, onnxFramework, &inputs,
                                                &program_.outputs, &nodes_, &tensors, &subgraphs);
    written_.files.push_back({fileName_, out_.finish(root.Union(), fb::MetaGraphIdentifier())});
    if (weights_) written_.files.push_back({weightsName_, weights_});
    return std::move(written_);
  }

 private:
  flatbuffers::Offset<fb::Subgraph> write(const Subgraph& subgraph, size_t number) {
    std::vector<uint32_t> nodes;
    std::set<TensorIndex> touched(subgraph.inputs.begin(), subgraph.inputs.end());
    for (const Operation& operation : subgraph.operations) {
      nodes.push_back(static_cast<uint32_t>(nodes_.size()));
      nodes_.push_back(write(operation));
      touched.insert(operation.inputs.begin(), operation.inputs.end());
      touched.insert(operation.outputs.begin(), operation.outputs.end());
    }
    const TensorIndices tensors(touched.begin(), touched.end());
    return fb::CreateSubgraphDirect(out_, text("subgraph_", number).c_str(), &subgraph.inputs, &subgraph.outputs,
                                    &nodes, &tensors);
  }

  flatbuffers::Offset<fb::Node> write(const Operation& operation) {
    const auto [kind, attributes] = operation.primitive;
    const std::string name = nodeNames_.claim(operation.name);
    written_.ops.push_back({fb::EnumNameKind(kind), name, operation.origin});
    // The runtime wants a table even where there are no attributes.
    const auto primitive = fb::CreatePrimitive(out_, kind, attributes != 0 ? attributes : fb::CreatePlain(out_).o);
    const bool isQuantized =
        kind != fb::Kind::QuantDTypeCast && program_.tensors[operation.outputs[0]].type.element.isQuantized();
    return fb::CreateNodeDirect(out_, name.c_str(), primitive, &operation.inputs, &operation.outputs,
                                isQuantized ? fb::QuantType::Full : fb::QuantType::None);
  }

  flatbuffers::Offset<fb::Tensor> write(const ProgramTensor& tensor, const std::string& name) {
    const Ints sizes = tensor.type.isRanked() ? sizesOr(tensor.type.shape(), -1) : Ints();
    const auto dims = out_.CreateVector(std::vector<int32_t>(sizes.begin(), sizes.end()));
    const auto label = out_.CreateString(name);
    const Tables<fb::QuantParam> parameters = write(tensor.type.element);
    const auto quantization = parameters.empty() ? 0 : out_.CreateVector(parameters);
    const bool isExternal = weights_ && tensor.constant && tensor.constant->byteCount() >= smallestExternalSize;
    const auto external = isExternal ? out_.CreateVector(Tables<fb::ExternalData>{store(*tensor.constant)}) : 0;

    fb::TensorBuilder table(out_);
    table.add_role(tensor.constant ? fb::TensorRole::Constant : fb::TensorRole::Computed);
    table.add_data_type(codeOf(tensor.type.dtype()));
    table.add_dims(dims);
    table.add_format(fb::Format::NHWC);
    table.add_name(label);
    table.add_quantization(quantization);
    table.add_external(external);
    if (tensor.constant && !isExternal) out_.addPayload(fb::Tensor::VT_DATA, tensor.constant->bytes());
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
    for (const ProgramTensor& tensor : program_.tensors) total += tensor.constant ? tensor.constant->byteCount() : 0;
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

  Program& program_;
  StreamedBuilder& out_;
  std::string fileName_;
  std::string weightsName_;
  std::shared_ptr<Plan> weights_;
  Tables<fb::Node> nodes_;
  UniqueNames nodeNames_;
  UniqueNames tensorNames_;
  Written written_;
};

}  // namespace

Written serialise(Program& program, const Signature& signature, const std::string& fileName) {
  return Serialiser(program, fileName).serialise(signature);
}

}  // namespace ferry::mindspore
