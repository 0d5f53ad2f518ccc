// Predicates and cures that several of the tables have.
#include "formats/tflite/write/runtimes.h"

namespace ferry::tflite {

bool hasComputedSizes(const Call& call) {
  return call.anyInput([](const Term& term) { return term.holdsSizes && !term.constant(); });
}

bool givesScalar(const Call& call) { return call.output().type.isRanked() && call.output().rank() == 0; }

bool canCopy(const Term& term) { return (castable & typeSetOf(term.element())) != 0; }

bool isReadAgain(const Call& end) { return end.input().isRead && canCopy(end.input()); }

Term* castAlike(Speller& out, Term* x) { return out.call(x->type, "CAST", {x}); }

Term* shapeAtRunTime(Speller& out, Term* x) {
  const Type sizes = x->type.isRanked() ? Type(DType::Int32, {x->rank()}) : Type::unranked(DType::Int32);
  return out.call(sizes, "SHAPE", {x}, {{"out_type", TensorType::INT32}});
}

Term* filled(Speller& out, Term* empty) {
  return out.call(empty->type, "FILL", {out.sizes(empty->shape()), out.constant(Tensor::zeros(empty->element(), {}))});
}

bool isPacked(const Term& term) { return integerIn(term.attributes, "type") == static_cast<int64_t>(TensorType::INT4); }

Term* unpacked(Speller& out, Term* weights) { return out.constant(*weights->constant(), weights->name); }

}  // namespace ferry::tflite
