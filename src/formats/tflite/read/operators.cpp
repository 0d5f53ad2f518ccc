#include "formats/tflite/read/operators.h"

#include <algorithm>

#include "formats/tflite/detection_options.h"
#include "ops/conversion.h"

namespace ferry::tflite {
namespace {

constexpr HarmlessAttributes harmless[] = {
    // They repeat what the tensors say.
    {"", "quantized_bias_type"},
    {"ARG_MAX ARG_MIN CAST SHAPE", "output_type in_data_type out_data_type out_type"},
    {"PACK SPLIT SPLIT_V UNPACK", "values_count num_splits num"},
    {"RESIZE_BILINEAR", "new_height new_width"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", "diagonal_recurrent_tensors"},
    // They choose how a kernel rounds on its way to the same result, or what it checks.
    {"", "asymmetric_quantize_inputs"},
    {"ADD SUB", "pot_scale_int16"},
    {"SPARSE_TO_DENSE", "validate_indices"},
    // They are read when the subgraphs are listed. A composite means its decomposition.
    {"IF WHILE STABLEHLO_CASE",
     "then_subgraph_index else_subgraph_index cond_subgraph_index body_subgraph_index branch_subgraph_indices"},
    {"STABLEHLO_COMPOSITE",
     "name decomposition_subgraph_index composite_attributes composite_attributes_format version"},
    // ONE's kernels do not use it.
    {"GRU", "time_major"},
};

// `expected` is the table that the operator's reader takes. Runtimes use its defaults when they are given another.
NodeAttributes attributesOf(const Operator& op, Options expected) {
  const FlatbufferFields fields = op.file->fields();
  const auto typeOf = [&](Options options) { return fields.memberOf("BuiltinOptions", static_cast<int64_t>(options)); };
  const Options given = op.table->builtin_options_type();
  NodeAttributes attributes;
  fields.add(attributes, typeOf(expected),
             given == expected && given != Options::NONE ? op.table->builtin_options() : nullptr);
  if (given != expected && given != Options::NONE)
    fields.add(attributes, typeOf(given), op.table->builtin_options(), "options.");
  if (const auto second = static_cast<int64_t>(op.table->builtin_options_2_type()); second != 0)
    fields.add(attributes, fields.memberOf("BuiltinOptions2", second), op.table->builtin_options_2());
  fields.addUnknown(attributes, "Operator", op.table, "operator.");

  const std::string name = op.file->opNameOf(*op.table);
  if (name == detectionOpName) listDetectionOptions(*op.file->customOptionsOf(*op.table), attributes);
  attributes.excuse(name, harmless);
  return attributes;
}

Values translate(const Reading& n, const OperatorReader& reader) {
  const Operator& op = n.op;
  const size_t count = n.inputCount();
  if (count < reader.fewestInputs || (count > reader.mostInputs && reader.mostInputs != anyNumber))
    invalid("it has ", count, count == 1 ? " input" : " inputs", ", which is too ",
            count < reader.fewestInputs ? "few" : "many");
  Values results = reader.read(n);
  if (results.size() != n.outputCount && results.size() != n.outputCount + stateInputsOf(op.code).size())
    invalid("it cannot have ", n.outputCount, n.outputCount == 1 ? " output" : " outputs");
  return withDeclaredElements(n, std::move(results));
}

}  // namespace

const OperatorReader* readerFor(const Operator& op, const OperatorReaders& readers) {
  const std::string name = op.code == Code::CUSTOM ? op.file->opNameOf(*op.table) : "";
  const OperatorReader* found = nullptr;
  for (const OperatorReader& reader : readers)
    if (reader.code == op.code && reader.customCode == name) found = &reader;
  return found && found->read ? found : nullptr;
}

ListedNode listedNodeOf(const Operator& op, const OperatorReader* reader) {
  const OperatorReader chosen =
      reader ? *reader : OperatorReader{op.code, 0, anyNumber, passThrough, op.table->builtin_options_type()};
  return {.op = op.file->opNameOf(*op.table),
          .translate = [op, chosen](const Translation& translation) { return translate({op, translation}, chosen); },
          .attributes = [op, chosen] { return attributesOf(op, chosen.options); },
          .subgraphs = op.subgraphs};
}

Value* withDeclaredElement(Builder& b, Value* value, const Element& declared) {
  if (value->dtype() != declared.dtype || value->element() == declared) return value;
  return b.add(Reinterpret{declared}, {value});
}

Values withDeclaredElements(const Reading& n, Values results) {
  for (size_t i = 0; i < std::min(n.outputCount, results.size()); ++i)
    if (results[i] && n.op.table->outputs()->Get(i) >= 0)
      results[i] = withDeclaredElement(n.b, results[i], n.op.file->typeOf(n.op.outputTensor(i)).element);
  return results;
}

}  // namespace ferry::tflite
