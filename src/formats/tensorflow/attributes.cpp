#include "formats/tensorflow/attributes.h"

#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/messages.h"
#include "schema/tensorflow_fields.h"

namespace ferry::tensorflow {
namespace {

constexpr HarmlessAttributes harmless[] = {
    // The types and the number of the operands.
    {"",
     "N T TI TArgs Ta Taxis Tb Tblock_shape Tcomplex Tcond Tcrops Tdim Tidx Tin Tindex Tindices Tk Tlen Tmultiples "
     "Tnumsegments Tpaddings Tparams Tperm Treal Tshape Tshift T_threshold SrcT U Index index_type element_dtype "
     "shape_type num_args num_host_args"},
    // They repeat what the operands say of the results.
    {"AccumulateNV2 ParallelConcat EnsureShape PlaceholderWithDefault", "shape"},
    {"PlaceholderWithDefault ReadVariableOp ResourceGather ResourceGatherNd AssignVariableOp AssignAddVariableOp "
     "AssignSubVariableOp ResourceScatterAdd ResourceScatterUpdate TensorArrayConcatV3 TensorArrayGatherV3 "
     "TensorArrayReadV3",
     "dtype"},
    {"Angle Complex ComplexAbs Imag Real", "Tout"},
    {"Cast", "DstT"},
    {"LookupTableFind LookupTableFindV2", "Tout"},
    {"XlaDotV2", "LhsT RhsT"},
    {"RaggedTensorToTensor", "Tindex Tshape num_row_partition_tensors"},
    {"SplitV", "num_split"},
    {"_SwitchN", "num_outs"},
    {"TensorListConcat TensorListStack TensorArrayConcatV3", "element_shape element_shape_except0 num_elements"},
    // They choose a kernel, a check or a message, or let a kernel leave its results unsorted or unwritten.
    {"",
     "use_cudnn_on_gpu use_locking validate_indices validate_shape grad_a grad_b grad_x grad_y message "
     "incompatible_shape_error parallel_iterations"},
    {"Print", "first_n summarize"},
    {"DebugIdentity DebugIdentityV2",
     "device_name tensor_name debug_urls gated_grpc tfdbg_context_id op_name output_slot tensor_debug_mode "
     "circular_buffer_size tfdbg_run_id"},
    {"TemporaryVariable DestroyTemporaryVariable", "var_name"},
    {"TopK TopKV2", "sorted"},
    {"Empty", "init"},
    {"XlaDot XlaDotV2", "precision_config"},
    // It matters only to the running statistics, which we do not give in training mode.
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "exponential_avg_factor"},
    // It matters only off the main diagonal, which is refused.
    {"MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3", "align"},
    // They are read when the graph is rewired.
    {"If StatelessIf Case StatelessCase While StatelessWhile",
     "then_branch else_branch branches cond body Tout output_shapes"},
    {"HashTable HashTableV2", "container shared_name use_node_name_sharing key_dtype value_dtype"},
    {"TensorArrayV3", "element_shape dynamic_size identical_element_shapes clear_after_read tensor_array_name"},
    // They are read in the modes in which they apply.
    {"", "explicit_paddings"},
    {"_FusedConv2D _FusedConv3D _FusedMatMul FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative",
     "epsilon leakyrelu_alpha"},
    {"QuantizeAndDequantize", "input_min input_max"},
    {"Dequantize", "narrow_range axis"},
};

tf::DataType typeIn(const tf::AttrValue& value, int index) {
  return index < value.list().type_size() ? value.list().type(index) : value.type();
}

std::string spelled(tf::DataType type) { return std::string(tensorflow_fields::DataType.find(int64_t{type})->name); }
std::string spelled(const tf::TensorShapeProto& shape) { return shape.unknown_rank() ? "[*]" : text(sizesOf(shape)); }

void fill(NodeAttribute& attribute, const tf::AttrValue::ListValue& list) {
  attribute.isList = true;
  attribute.integers.assign(list.i().begin(), list.i().end());
  attribute.reals.assign(list.f().begin(), list.f().end());
  attribute.texts.assign(list.s().begin(), list.s().end());
  for (const bool item : list.b()) attribute.addFlag(item);
  for (const int item : list.type()) addType(attribute, static_cast<tf::DataType>(item));
  for (const auto& item : list.shape()) attribute.texts.push_back(spelled(item));
  for (const auto& item : list.func()) attribute.texts.push_back(item.name());
}

void fill(NodeAttribute& attribute, const tf::AttrValue& value) {
  if (value.has_list()) fill(attribute, value.list());
  if (value.has_i()) attribute.integers = {value.i()};
  if (value.has_f()) attribute.reals = {value.f()};
  if (value.has_b()) attribute.addFlag(value.b());
  if (value.has_s()) attribute.texts = {value.s()};
  if (value.has_type()) addType(attribute, value.type());
  if (value.has_shape()) attribute.texts = {spelled(value.shape())};
  if (value.has_tensor()) attribute.texts = {spelled(value.tensor().dtype()) + spelled(value.tensor().tensor_shape())};
  if (value.has_func()) attribute.texts = {value.func().name()};
}

}  // namespace

void addType(NodeAttribute& attribute, tf::DataType type) {
  attribute.integers.push_back(type);
  attribute.texts.push_back(spelled(type));
}

const tf::AttrValue* Attributes::find(std::string_view name) const {
  if (!node_) return nullptr;
  for (const tf::AttrEntry& entry : node_->attr())
    if (entry.key() == name) return &entry.value();
  return nullptr;
}

const tf::AttrValue& Attributes::operator[](std::string_view name) const {
  const tf::AttrValue* value = find(name);
  return value ? *value : tf::AttrValue::default_instance();
}

bool Attributes::isComplex(std::string_view name, int index) const {
  return tensorflow::isComplex(typeIn((*this)[name], index));
}

DType Attributes::partType(std::string_view name) const {
  return (*this)[name].type() == tf::DT_COMPLEX64 ? DType::Float32 : DType::Float64;
}

std::optional<Ints> Attributes::shape(std::string_view name) const {
  const tf::AttrValue& value = (*this)[name];
  if (!value.has_shape() || value.shape().unknown_rank()) return std::nullopt;
  return sizesOf(value.shape());
}

std::optional<Type> Attributes::declaredResult(int index) const {
  for (const char* types : {"dtype", "output_types", "component_types", "dtypes", "Tout", "T"}) {
    if (!has(types)) continue;
    const tf::DataType type = typeIn((*this)[types], index);
    if (has("dtype") && (*this)["shape"].has_shape()) return typeOf(type, (*this)["shape"].shape());
    for (const char* shapes : {"output_shapes", "_output_shapes"})
      if (const auto& list = (*this)[shapes].list(); index < list.shape_size()) return typeOf(type, list.shape(index));
    return Type::unranked(dtypeOf(type));
  }
  return std::nullopt;
}

NodeAttributes Attributes::listed() const {
  NodeAttributes attributes;
  if (!node_) return attributes;
  // Names with an underscore in front are the notes of TensorFlow's own tools.
  for (const tf::AttrEntry& entry : node_->attr())
    if (!entry.key().starts_with('_') && entry.key() != "config_proto")
      fill(attributes.add(entry.key()), entry.value());
  attributes.excuse(node_->op(), harmless);
  return attributes;
}

}  // namespace ferry::tensorflow
