#include "formats/tflite/read/operators.h"

#include <flatbuffers/minireflect.h>

#include "ops/conversion.h"

namespace ferry::tflite {
namespace {

// Nothing for a field that is not a scalar or a string.
std::string textOf(const uint8_t* field, flatbuffers::TypeCode code, const flatbuffers::TypeTable& table) {
  using flatbuffers::ReadScalar;
  if (code.is_repeating) return {};
  switch (code.base_type) {
    case flatbuffers::ET_BOOL: return *field ? "true" : "false";
    case flatbuffers::ET_INT: return text(ReadScalar<int32_t>(field));
    case flatbuffers::ET_LONG: return text(ReadScalar<int64_t>(field));
    case flatbuffers::ET_FLOAT: return text(ReadScalar<float>(field));
    case flatbuffers::ET_STRING: return stringOf(flatbuffers::GetRoot<flatbuffers::String>(field));
    case flatbuffers::ET_CHAR: {
      const flatbuffers::TypeTable* choices = code.sequence_ref < 0 ? nullptr : table.type_refs[code.sequence_ref]();
      return choices && *field < choices->num_elems ? choices->names[*field] : text(*field);
    }
    default: return {};
  }
}

// The options that the file spells out, by the names in the schema.
AttributeTexts describeOptions(const Operator& op) {
  const flatbuffers::TypeTable& members = *schema::BuiltinOptionsTypeTable();
  const int64_t member = flatbuffers::LookupEnum(static_cast<int64_t>(op.table->builtin_options_type()), members.values,
                                                 members.num_elems);
  const auto* options = static_cast<const flatbuffers::Table*>(op.table->builtin_options());
  if (member < 1 || !options) return {};
  const flatbuffers::TypeTable& table = *members.type_refs[members.type_codes[member].sequence_ref]();
  AttributeTexts texts;
  // The first two of RESIZE_BILINEAR are obsolete, and so not verified.
  const size_t first = op.table->builtin_options_as_ResizeBilinearOptions() ? 2 : 0;
  for (size_t i = first; i < table.num_elems; ++i) {
    const uint8_t* field =
        options->GetAddressOf(flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(i)));
    const std::string value = field ? textOf(field, table.type_codes[i], table) : "";
    if (!value.empty()) texts.emplace_back(table.names[i], value);
  }
  return texts;
}

Values translate(const Reading& op, const OperatorReader& reader) {
  const size_t count = op.inputs().size();
  if (count < reader.fewestInputs || (count > reader.mostInputs && reader.mostInputs != anyNumber))
    invalid("it has ", count, count == 1 ? " input" : " inputs", ", which is too ",
            count < reader.fewestInputs ? "few" : "many");
  Values results = reader.read(op);
  if (results.size() != op.outputCount() && results.size() != op.outputCount() + stateInputsOf(op.code).size())
    invalid("it cannot have ", op.outputCount(), op.outputCount() == 1 ? " output" : " outputs");
  for (size_t i = 0; i < op.outputCount(); ++i)
    if (op.table->outputs()->Get(i) >= 0)
      results[i] = withDeclaredElement(op.b, results[i], op.file->typeOf(op.outputTensor(i)).element);
  return results;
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
  const OperatorReader chosen = reader ? *reader : OperatorReader{op.code, 0, anyNumber, passThrough};
  return {.op = op.file->opNameOf(*op.table),
          .translate = [op, chosen](const Translation& translation) { return translate({op, translation}, chosen); },
          .attributes = [op] { return describeOptions(op); },
          .subgraphs = op.subgraphs};
}

Value* withDeclaredElement(Builder& b, Value* value, const Element& declared) {
  if (value->dtype() != declared.dtype || value->element() == declared) return value;
  return b.add(Reinterpret{declared}, {value});
}

}  // namespace ferry::tflite
