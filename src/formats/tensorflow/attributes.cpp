#include "formats/tensorflow/attributes.h"

#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/messages.h"
#include "schema/tensorflow_fields.h"

namespace ferry::tensorflow {
namespace {

tf::DataType typeIn(const tf::AttrValue& value, int index) {
  return index < value.list().type_size() ? value.list().type(index) : value.type();
}

std::string spelled(tf::DataType type) { return std::string(tensorflow_fields::DataType.find(int64_t{type})->name); }
std::string spelled(const tf::TensorShapeProto& shape) { return shape.unknown_rank() ? "[*]" : text(sizesOf(shape)); }

std::string spelled(const tf::AttrValue::ListValue& list) {
  std::vector<std::string> items(list.s().begin(), list.s().end());
  for (const int64_t item : list.i()) items.push_back(text(item));
  for (const float item : list.f()) items.push_back(text(item));
  for (const bool item : list.b()) items.emplace_back(item ? "true" : "false");
  for (const int item : list.type()) items.push_back(spelled(static_cast<tf::DataType>(item)));
  for (const auto& item : list.shape()) items.push_back(spelled(item));
  for (const auto& item : list.func()) items.push_back(item.name());
  return text(items);
}

std::string spelled(const tf::AttrValue& value) {
  if (value.has_list()) return spelled(value.list());
  if (value.has_i()) return text(value.i());
  if (value.has_f()) return text(value.f());
  if (value.has_b()) return value.b() ? "true" : "false";
  if (value.has_type()) return spelled(value.type());
  if (value.has_shape()) return spelled(value.shape());
  if (value.has_tensor()) return spelled(value.tensor().dtype()) + spelled(value.tensor().tensor_shape());
  return value.has_func() ? value.func().name() : value.s();
}

}  // namespace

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

int64_t Attributes::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? (*this)[name].i() : fallback;
}

double Attributes::real(std::string_view name, double fallback) const {
  return has(name) ? (*this)[name].f() : static_cast<float>(fallback);
}

bool Attributes::flag(std::string_view name, bool fallback) const { return has(name) ? (*this)[name].b() : fallback; }

std::string Attributes::string(std::string_view name, std::string_view fallback) const {
  return has(name) ? (*this)[name].s() : std::string(fallback);
}

Ints Attributes::ints(std::string_view name, Ints fallback) const {
  const auto& list = (*this)[name].list().i();
  return list.empty() ? std::move(fallback) : Ints(list.begin(), list.end());
}

std::vector<double> Attributes::reals(std::string_view name) const {
  const auto& list = (*this)[name].list().f();
  return {list.begin(), list.end()};
}

std::vector<std::string> Attributes::strings(std::string_view name) const {
  const auto& list = (*this)[name].list().s();
  return {list.begin(), list.end()};
}

DType Attributes::dtype(std::string_view name, DType fallback) const {
  if (!has(name)) return fallback;
  const tf::DataType type = (*this)[name].type();
  if (dtypeOf(type) == DType::Other) unsupported("we cannot compute with ", spelled(type));
  return dtypeOf(type);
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

AttributeTexts Attributes::texts() const {
  AttributeTexts texts;
  if (!node_) return texts;
  for (const tf::AttrEntry& entry : node_->attr())
    if (!entry.key().starts_with('_') && entry.key() != "config_proto")
      texts.emplace_back(entry.key(), spelled(entry.value()));
  std::ranges::sort(texts);
  return texts;
}

}  // namespace ferry::tensorflow
