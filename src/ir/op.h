// An op is a plain struct of attributes. `Op` holds any of them, and finds these members:
//
//   static constexpr std::string_view name;                required
//   Type infer(Operands) const;  or Types                  required; checks operands and attributes, with `invalid`
//   void fields(Fields&);                                  if it has attributes
//   std::string_view label() const;                        for a family such as Unary: the member's name
//
// and one way to compute it:
//
//   void evaluate(Tensors, Results) const;                 results come allocated, unless the data gives their size
//   View view(const Ints& shape) const;                    the result is a strided view of its dense operand
//   Value* decompose(Builder&, const Values&) const;       or Values; in simpler ops, perhaps beside `evaluate`
//
// and, where they apply:
//
//   std::optional<Alignment> alignment(Operands) const;    lets layout, rank reduction and slabs rearrange it
//   std::optional<Shape> evaluateSizes(SizeTensors) const; arithmetic on sizes; Builder derives it for ops that move
//   Traits traits() const;                                 what the rules that serve all ops need to know of it
//   static constexpr size_t moves;                         its results are copies of elements of its first operands
//   static constexpr bool seesQuantization;
//
// Sizes that an op needs (a new shape, slice bounds, padding) are attributes of type Dim, never operands. They are
// static by the time `evaluate` and `view` run.
//
// An op on quantized operands means: dequantize, compute, quantize to the result's type. So `infer` and `evaluate` get
// float32 in their place, unless the op sees quantization, or only moves elements that are all quantized alike.
#pragma once

#include "ir/fields.h"
#include "ir/tensor.h"

namespace ferry {

class Builder;
class Value;
using Values = std::vector<Value*>;

// The operands' types. Asking for one that the node lacks is an error in the model.
class Operands {
 public:
  Operands(const Types& types) : types_(types) {}
  const Type& operator[](size_t index) const;
  size_t size() const { return types_.size(); }
  auto begin() const { return types_.begin(); }
  auto end() const { return types_.end(); }

 private:
  std::span<const Type> types_;
};

using Tensors = std::span<const Tensor>;
using Results = std::span<Tensor>;

// A small integer or bool tensor whose elements are known as Dims.
struct SizeTensor {
  DType dtype;
  Ints shape;
  Shape elements;
};
using SizeTensors = std::span<const SizeTensor>;

constexpr size_t allOperands = SIZE_MAX;

// Says that the results and the first `alignedOperands` operands correspond axis by axis, counted from the right as in
// broadcasting. The op may then run with these axes in any order, and each index of an axis not in `acting` is
// computed on its own.
struct Alignment {
  Ints acting;
  bool dropsActing = false;  // the results lack the acting axes, as after a reduction
  size_t alignedOperands = allOperands;
};

struct Traits {
  std::optional<size_t> indexSlot;      // the operand that holds indices
  std::optional<size_t> conditionSlot;  // the operand that chooses among the others
  bool onlyMoves = false;     // each element of the first result is an element of an operand, whatever their values
  bool onlyCompares = false;  // the results are elements, indices or conditions that follow from how elements compare
  bool isLayer = false;       // it takes (x, weights[out, ..., in]), and perhaps bias[out]
};

// What all ops of one struct share. Absent hooks are null.
struct OpKind {
  std::string_view name;
  size_t moves = 0;
  bool seesQuantization = false;
  std::shared_ptr<void> (*clone)(const void*) = nullptr;
  std::string_view (*label)(const void*) = nullptr;
  void (*fields)(void*, Fields&) = nullptr;
  Types (*infer)(const void*, Operands) = nullptr;
  void (*evaluate)(const void*, Tensors, Results) = nullptr;
  View (*view)(const void*, const Ints&) = nullptr;
  Values (*decompose)(const void*, Builder&, const Values&) = nullptr;
  std::optional<Alignment> (*alignment)(const void*, Operands) = nullptr;
  std::optional<Shape> (*evaluateSizes)(const void*, SizeTensors) = nullptr;
  Traits (*traits)(const void*) = nullptr;
};

template <class T>
concept OpStruct = requires(const T& op, Operands operands) { op.infer(operands); };

template <OpStruct T>
consteval OpKind describeOp() {
  using Self = const T*;
  OpKind kind{.name = T::name};
  if constexpr (requires { T::moves; }) kind.moves = T::moves;
  if constexpr (requires { T::seesQuantization; }) kind.seesQuantization = T::seesQuantization;
  kind.clone = [](const void* op) -> std::shared_ptr<void> { return std::make_shared<T>(*Self(op)); };
  kind.infer = [](const void* op, Operands operands) { return Types{Self(op)->infer(operands)}; };
  if constexpr (requires { &T::label; }) kind.label = [](const void* op) { return Self(op)->label(); };
  if constexpr (requires { &T::fields; })
    kind.fields = [](void* op, Fields& fields) { static_cast<T*>(op)->fields(fields); };
  if constexpr (requires { &T::evaluate; })
    kind.evaluate = [](const void* op, Tensors inputs, Results results) { Self(op)->evaluate(inputs, results); };
  if constexpr (requires { &T::view; })
    kind.view = [](const void* op, const Ints& shape) { return Self(op)->view(shape); };
  if constexpr (requires { &T::decompose; })
    kind.decompose = [](const void* op, Builder& b, const Values& inputs) {
      return Values{Self(op)->decompose(b, inputs)};
    };
  if constexpr (requires { &T::alignment; })
    kind.alignment = [](const void* op, Operands operands) -> std::optional<Alignment> {
      return Self(op)->alignment(operands);
    };
  if constexpr (requires { &T::evaluateSizes; })
    kind.evaluateSizes = [](const void* op, SizeTensors inputs) { return Self(op)->evaluateSizes(inputs); };
  if constexpr (requires { &T::traits; }) kind.traits = [](const void* op) { return Self(op)->traits(); };
  return kind;
}

// `&kindOf<Conv>` identifies the struct.
template <OpStruct T>
inline constexpr OpKind kindOf = describeOp<T>();

class Op {
 public:
  template <OpStruct T>
  Op(const T& attributes) : Op(kindOf<T>, &attributes) {}

  const OpKind& kind() const { return *kind_; }
  std::string_view label() const;

  // Null for an op of another struct.
  template <OpStruct T>
  const T* as() const {
    return kind_ == &kindOf<T> ? static_cast<const T*>(attributes_.get()) : nullptr;
  }

  Types infer(Operands operands) const { return kind_->infer(attributes_.get(), operands); }
  bool hasKernel() const { return kind_->evaluate != nullptr || kind_->view != nullptr; }
  void evaluate(Tensors inputs, Results results) const { kind_->evaluate(attributes_.get(), inputs, results); }
  View view(const Ints& shape) const { return kind_->view(attributes_.get(), shape); }
  // Empty if the op is not a composite.
  Values decompose(Builder& builder, const Values& inputs) const;
  std::optional<Alignment> alignment(Operands operands) const;
  std::optional<Shape> evaluateSizes(SizeTensors inputs) const;

  Traits traits() const;
  // Whether an operand holds the elements that the op works on, rather than indices or a condition.
  bool holdsData(size_t slot) const;

  // For reading only: copies of an Op share their attributes.
  std::vector<Field> fields() const;
  // A copy in which `change` has seen every field.
  Op edited(const std::function<void(const Field&)>& change) const;

  // The symbols in its attributes.
  Shape symbols() const;
  Op substituted(const std::function<Dim(const Dim& symbol)>& valueOf) const;
  // For an op with an alignment: the same op on operands whose new axis j stands for the old axes groups[j].
  Op regrouped(const std::vector<Ints>& groups) const;
  // The same, for operands transposed by `permutation`.
  Op reordered(const Ints& permutation) const;

  bool operator==(const Op& other) const;

 private:
  Op(const OpKind& kind, const void* attributes);

  const OpKind* kind_;
  std::shared_ptr<void> attributes_;
};

}  // namespace ferry
