#include "formats/tflite/read/reader.h"

#include <algorithm>

#include "base/unique_names.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/one_tables.h"
#include "formats/tflite/originals.h"
#include "formats/tflite/read/subgraphs.h"

namespace ferry::tflite {
namespace {

// Tensors may share a name, but ends may not. A signature's names come first; the tensors' own are kept for the writer.
void nameEnds(Listing& listing, const schema::SignatureDef* signature, OriginalModel& original) {
  for (const bool isOutput : {false, true}) {
    std::multimap<int64_t, std::string> given;
    if (signature)
      for (const schema::TensorMap* entry : itemsOf(isOutput ? signature->outputs() : signature->inputs()))
        given.emplace(entry->tensor_index(), stringOf(entry->name()));
    UniqueNames names;
    for (ListedEnd& end : isOutput ? listing.outputs : listing.inputs) {
      const std::string own = end.name;
      const auto entry = given.lower_bound(end.tensor);
      const bool isSigned = entry != given.end() && entry->first == end.tensor;
      end.name = names.claim(isSigned ? entry->second : own);
      if (isSigned) given.erase(entry);
      if (end.name != own) original.tensorNames[{listing.name, end.name, isOutput}] = own;
    }
  }
}

// Old files cannot tell a scalar from an input of unknown rank, so a shape that the user gives is taken.
void openUnknownRanks(Listing& listing, const schema::SubGraph& graph, const ImportOptions& options) {
  const bool marksRanks = std::ranges::any_of(itemsOf(graph.tensors()), &schema::Tensor::has_rank);
  for (const ListedEnd& input : listing.inputs) {
    ListedTensor& tensor = listing.tensors[input.tensor];
    const schema::Tensor& table = *graph.tensors()->Get(input.tensor);
    const auto& shapes = options.inputShapes;
    const bool isGiven = shapes.contains("") || shapes.contains(input.name) || shapes.contains(tensor.name);
    if ((isGiven || marksRanks) && tensor.declared && !table.has_rank() && itemsOf(table.shape()).empty())
      tensor.declared = Type::unranked(tensor.declared->element);
  }
}

// Whether dynamic-range kernels quantize their inputs without a zero point. A converter sets this alike on all ops.
bool quantizesSymmetrically(const LiteFile& file) {
  for (const schema::SubGraph* graph : itemsOf(file.root.subgraphs())) {
    for (const schema::Operator* table : itemsOf(graph->operators())) {
      const Operator op{nullptr, graph, table};
      if (op.options<schema::FullyConnectedOptions>().asymmetric_quantize_inputs() ||
          op.options<schema::BatchMatMulOptions>().asymmetric_quantize_inputs() ||
          op.options<schema::SVDFOptions>().asymmetric_quantize_inputs() ||
          op.options<schema::UnidirectionalSequenceLSTMOptions>().asymmetric_quantize_inputs())
        return false;
    }
  }
  return true;
}

void readExecutionPlan(const LiteFile& file, SourcePtr table, Annotations& annotations, OriginalModel& original) {
  std::vector<Code> codes;
  for (const schema::OperatorCode* entry : itemsOf(file.root.operator_codes())) codes.push_back(codeOf(*entry));
  annotations.details = describeExecutionPlan(*table);
  original.executionPlan = {std::move(table), structureOf(*file.root.subgraphs()->Get(0), codes)};
}

}  // namespace

ListedModel readModel(const ModelFile& source, const ImportOptions& options, const Dialect& dialect,
                      const OperatorReaders& readers) {
  const auto file = std::make_shared<const LiteFile>(source.content(), dialect);
  const auto original =
      std::make_shared<OriginalModel>(options.state == StateHandling::Keep, quantizesSymmetrically(*file));
  ListedModel model{.annotations = {.family = std::string(family), .original = original}};
  Annotations& annotations = model.annotations;
  NamedBuffers metadata;
  for (const schema::Metadata* entry : itemsOf(file->root.metadata()))
    metadata[stringOf(entry->name())] = file->buffer(entry->buffer());

  SubgraphReader subgraphs(file, readers);
  const auto sourceTable = metadata.find(sourceTableName);
  const auto opTable = metadata.find(opTableName);
  if (sourceTable != metadata.end() && opTable != metadata.end())
    subgraphs.origins = readOrigins(*sourceTable->second, *opTable->second);

  const auto addSignature = [&](const schema::SignatureDef* signature) {
    const uint32_t index = signature ? signature->subgraph_index() : 0;
    Listing& listing = *model.signatures.emplace_back(subgraphs.listEntry(index));
    listing.name = signature ? stringOf(signature->signature_key()) : "";
    nameEnds(listing, signature, *original);
    openUnknownRanks(listing, *file->root.subgraphs()->Get(index), options);
  };
  // Those who call by index get the first subgraph, so it stays the first.
  std::vector<const schema::SignatureDef*> signatures(itemsOf(file->root.signature_defs()).begin(),
                                                      itemsOf(file->root.signature_defs()).end());
  std::ranges::stable_sort(signatures, {}, &schema::SignatureDef::subgraph_index);
  if (signatures.empty() || signatures[0]->subgraph_index() != 0) addSignature(nullptr);
  for (const schema::SignatureDef* signature : signatures) addSignature(signature);

  if (const auto plan = metadata.find(executionPlanName); plan != metadata.end())
    readExecutionPlan(*file, plan->second, annotations, *original);
  annotations.metadata = readMetadata(metadata, source.content(), *model.signatures[0]);
  return model;
}

std::vector<std::string> readOps(const Dialect& dialect) {
  std::vector<std::string> names;
  for (const Code code : resourceCodes) names.push_back(nameOf(code));
  for (const OperatorReader& reader : standardReaders())
    if (!isCircleOnly(reader.code) || dialect.hasOwnOps)
      names.push_back(reader.code == Code::CUSTOM ? std::string(reader.customCode) : nameOf(reader.code));
  return names;
}

}  // namespace ferry::tflite
