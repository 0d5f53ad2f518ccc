#include "formats/keras/layers/wrappers.h"

#include "base/error.h"
#include "base/words.h"

namespace ferry::keras {

Expr foldSteps(const Reading& n) {
  const Expr x = n[0];
  return x.reshape(joined({x->dim(0) * x->dim(1)}, part(x->shape(), 2, x->rank())));
}

Expr unfoldSteps(const Reading& n) {
  const Expr x = n[0];
  if (x->rank() == 0) invalid("the layer that it wraps gives a scalar");
  return x.reshape(joined({n[1]->dim(0), n[1]->dim(1)}, part(x->shape(), 1, x->rank())));
}

Expr mergeDirections(const Reading& n) {
  enum Mode : uint8_t { Concatenate, Sum, Multiply, Average };
  switch (n.choice<Mode>("merge_mode", {"concat", "sum", "mul", "ave"})) {
    case Concatenate: return concat(n.b, {n[0], n[1]}, -1);
    case Sum: return n[0] + n[1];
    case Multiply: return n[0] * n[1];
    case Average: break;
  }
  return (n[0] + n[1]) * 0.5;
}

size_t stateCountOf(const Layer& recurrent) { return recurrent.op.contains("LSTM") ? 2 : 1; }

size_t resultCountOf(const Layer& layer) { return layer.flag("return_state") ? 1 + stateCountOf(layer) : 1; }

void refuseUnknown(const Layer& layer) {
  constexpr const char* wayOut = "; a SavedModel from model.export() holds it as ops";
  if (layer.op == "Lambda") unsupported("its function is Python code, which we never run", wayOut);
  if (hasWord("TextVectorization StringLookup Hashing HashedCrossing", layer.op))
    unsupported("it works on strings; do that step in your app, and start the model after it with ", option("inputs"));
  if (layer.kind == Layer::Operation) unsupported("we do not know this operation", wayOut);
  unsupported("it is a custom layer, whose code is not in the file, or a layer that we do not know", wayOut);
}

}  // namespace ferry::keras
