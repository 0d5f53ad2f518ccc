// Operators that we do not model keep their code, options and declared results, for a writer of the same family.
#include <algorithm>
#include <cstring>

#include "formats/tflite/originals.h"
#include "formats/tflite/read/reading.h"
#include "ir/core_ops.h"

namespace ferry::tflite {
namespace {

using flatbuffers::soffset_t;
using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;
using schema::BuiltinOptions;

// Members of the union that our schema leaves out.
constexpr BuiltinOptions concatEmbeddingsOptions{3};
constexpr BuiltinOptions callOptions{16};
constexpr BuiltinOptions lastTfliteOptions{126};
constexpr BuiltinOptions firstCircleOptions{247};
constexpr BuiltinOptions runModelOptions{248};

// How many of a table's first fields are vectors, and the size of their items. All other fields are scalars.
std::pair<size_t, size_t> vectorsIn(BuiltinOptions type) {
  if (type == BuiltinOptions::ReshapeOptions || type == BuiltinOptions::SqueezeOptions ||
      type == BuiltinOptions::BucketizeOptions)
    return {1, sizeof(int32_t)};
  return {type == runModelOptions || type == BuiltinOptions::VarHandleOptions ? 2 : 0, 1};
}

CopiedOptions copyOptions(const Operator& op) {
  const BuiltinOptions type = op.table->builtin_options_type();
  const auto* table = static_cast<const flatbuffers::Table*>(op.table->builtin_options());
  if (op.table->builtin_options_2() || type == concatEmbeddingsOptions || type == callOptions ||
      (type > lastTfliteOptions && type < firstCircleOptions))
    unsupported("we do not know this op");
  if (!table || type == BuiltinOptions::NONE) return {};

  flatbuffers::Verifier verifier = op.file->flatbuffer.verifier();
  const auto* start = reinterpret_cast<const uint8_t*>(table);
  CopiedOptions copy{type};
  const auto append = [&](const uint8_t* from, uint64_t size, size_t alignment, size_t remainder) {
    if (size > INT32_MAX || !verifier.VerifyFromPointer(from, size)) invalid("its options are damaged");
    while (copy.bytes.size() % alignment != remainder) copy.bytes.emplace_back();
    const size_t position = copy.bytes.size();
    const auto* bytes = reinterpret_cast<const std::byte*>(from);
    copy.bytes.insert(copy.bytes.end(), bytes, bytes + size);
    return position;
  };
  const auto point = [&](size_t position, size_t distance) {
    const auto offset = static_cast<uoffset_t>(distance);
    std::memcpy(&copy.bytes[position], &offset, sizeof offset);
  };

  if (!table->VerifyTableStart(verifier)) invalid("its options are damaged");
  const auto* vtable = reinterpret_cast<const voffset_t*>(table->GetVTable());
  if (vtable[0] < 2 * sizeof(voffset_t) || vtable[1] < sizeof(soffset_t)) invalid("its options are damaged");
  append(table->GetVTable(), vtable[0], 1, 0);
  copy.tablePosition =
      append(start, vtable[1], sizeof(int64_t), op.file->flatbuffer.positionOf(start) % sizeof(int64_t));
  point(copy.tablePosition, copy.tablePosition);

  const auto [vectors, itemSize] = vectorsIn(type);
  for (size_t index = 0; index < vectors; ++index) {
    const voffset_t slot = flatbuffers::FieldIndexToOffset(static_cast<voffset_t>(index));
    const size_t field = table->GetOptionalFieldOffset(slot);
    if (field == 0) continue;
    const auto* items = field + sizeof(uoffset_t) <= vtable[1] && table->VerifyOffset(verifier, slot)
                            ? table->GetPointer<const flatbuffers::Vector<uint8_t>*>(slot)
                            : nullptr;
    if (!items || !verifier.VerifyVector(items)) invalid("its options are damaged");
    const size_t position = append(reinterpret_cast<const uint8_t*>(items),
                                   sizeof(uoffset_t) + (uint64_t{items->size()} * itemSize), sizeof(uoffset_t), 0);
    copy.bytes.emplace_back();  // ends a string
    point(copy.tablePosition + field, position - copy.tablePosition - field);
  }
  return copy;
}

// A declared shape holds only as long as the inputs have the shapes that the file declares.
bool hasDeclaredInputs(const Reading& n) {
  for (size_t i = 0; i < n.inputCount(); ++i) {
    const Value* input = n.inputs()[i];
    if (!input || input->constant()) continue;
    const Type declared = n.op.file->typeOf(n.op.inputTensor(i));
    if (!declared.isRanked() || declared.rank() == 0 || !input->type().isRanked()) continue;
    if (declared.rank() != input->rank()) return false;
    for (int64_t axis = 0; axis < declared.rank(); ++axis)
      if (declared.dim(axis).isStatic() && declared.dim(axis) != input->dim(axis)) return false;
  }
  return true;
}

Type resultTypeOf(const Reading& n, size_t index, bool keepsSizes) {
  const schema::Tensor& tensor = n.op.outputTensor(index);
  const Type type = n.op.file->typeOf(tensor);
  // Converters give an empty shape to the results of an op that they cannot infer.
  if (!type.isRanked() || (type.rank() == 0 && !tensor.has_rank() && n.op.code == Code::CUSTOM))
    return Type::unranked(type.element);
  Shape shape = type.shape();
  for (Dim& size : shape)
    if (!keepsSizes || n.op.code == Code::UNIQUE) size = Dim::symbol();
  return type.withShape(std::move(shape));
}

}  // namespace

Values passThrough(const Reading& n) {
  n.attributes.excuseAll();
  const schema::OperatorCode& entry = n.op.file->entryOf(*n.op.table);
  auto original = std::make_shared<OriginalOp>(n.op.code, stringOf(entry.custom_code()), entry.version(),
                                               copyOptions(n.op), n.op.file->customOptionsOf(*n.op.table));
  Values inputs;
  for (size_t i = 0; i < itemsOf(n.op.table->inputs()).size(); ++i) {
    OriginalOperand& operand = original->inputs.emplace_back(n.optional(i) != nullptr);
    if (n.op.table->inputs()->Get(i) < 0) continue;
    const schema::Tensor& tensor = n.op.inputTensor(i);
    if (tensor.is_variable() || tensor.type() == TensorType::RESOURCE)
      unsupported("we do not know what this op does to the state that it is given");
    operand.type = tensor.type();
    operand.shape = intsOf(tensor.shape());
    if (operand.isInGraph)
      inputs.push_back(n.optional(i));
    else
      operand.constant = n.op.file->buffer(tensor.buffer());
  }
  Opaque opaque{std::string(family), n.op.file->opNameOf(*n.op.table), original};
  const bool keepsSizes = hasDeclaredInputs(n);
  for (size_t i = 0; i < n.outputCount; ++i) {
    original->results.push_back(n.op.outputTensor(i).type());
    opaque.results.push_back(resultTypeOf(n, i, keepsSizes));
  }
  return n.b.addAll(opaque, inputs);
}

}  // namespace ferry::tflite
