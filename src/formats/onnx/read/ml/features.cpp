// The ops that prepare features for a model.
#include <cmath>

#include "formats/onnx/read/ml/scores.h"
#include "ops/formulas/lookup.h"
#include "ops/indexing.h"

namespace ferry::onnx {
namespace {

// Values repeat along the flattened input with the size of its second axis, which is the features' only up to rank 2.
Expr perFeature(const Reading& n, const Tensor& values) {
  if (values.count() == 0) invalid("it has no values");
  const Expr all(n.b, n.b.constant(values));
  if (values.count() == 1) return all.reshape({});
  if (n[0]->rank() > 2) unsupported("it takes rows of features, and its input is ", n[0]->type());
  return all;
}

Tensor realsIn(const Reading& n, std::string_view name, DType dtype = DType::Float32) {
  const std::vector<double> numbers = n.reals(name);
  return Tensor::ofReals(dtype, {std::ssize(numbers)}, numbers);
}

Tensor integersIn(const Reading& n, std::string_view name, DType dtype = DType::Int64) {
  const Ints numbers = n.ints(name);
  return Tensor::ofInts(dtype, {std::ssize(numbers)}, numbers);
}

Expr scaler(const Reading& n) {
  const DType dtype = n[0]->dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Expr centred = n[0].cast(dtype) - perFeature(n, realsIn(n, "offset", dtype));
  return (centred * perFeature(n, realsIn(n, "scale", dtype))).cast(DType::Float32);
}

Expr imputer(const Reading& n) {
  const Expr x = n[0];
  const double missingReal = n.real("replaced_value_float", 0);
  const Tensor missingInteger = Tensor::ofInts(x->dtype(), {}, {n.integer("replaced_value_int64", 0)});
  const Tensor reals = realsIn(n, "imputed_value_floats", x->dtype());
  const Tensor integers = integersIn(n, "imputed_value_int64s", x->dtype());
  if (!isFloat(x->dtype()))
    return x.binary(Binary::Equal, n.b.constant(missingInteger)).select(perFeature(n, integers), x);
  const Expr isMissing = std::isnan(missingReal) ? x.unary(Unary::IsNan) : x.binary(Binary::Equal, missingReal);
  return isMissing.select(perFeature(n, reals), x);
}

// A row whose norm is zero stays as it is. MAX is the highest value, and not the largest magnitude.
Expr normalizer(const Reading& n) {
  enum class Norm : uint8_t { Max, L1, L2 };
  const auto kind = n.choice<Norm>("norm", {"MAX", "L1", "L2"});
  const Expr x = rowsOf(n);
  const Expr norm = kind == Norm::Max  ? x.reduce(Reduce::Max, {1})
                    : kind == Norm::L1 ? x.unary(Unary::Abs).reduce(Reduce::Sum, {1})
                                       : (x * x).reduce(Reduce::Sum, {1}).unary(Unary::Sqrt);
  return (x / norm.binary(Binary::Equal, 0.0).select(norm.like(1), norm)).reshape(n[0]->shape());
}

Expr binarizer(const Reading& n) { return n[0].binary(Binary::Greater, n.real("threshold", 0)).cast(n[0]->dtype()); }

// Without `zeros` an unknown category is an error at run time, which no other format can raise.
Expr oneHotEncoder(const Reading& n) {
  n.attributes.excuse("zeros");
  if (!n.strings("cats_strings").empty()) unsupported("its categories are strings");
  const Expr categories(n.b, n.b.constant(integersIn(n, "cats_int64s")));
  return n[0].cast(DType::Int64).unsqueeze({-1}).binary(Binary::Equal, categories).cast(DType::Float32);
}

// `role` is "keys" or "values".
Tensor entriesOf(const Reading& n, const std::string& role) {
  if (n.has(role + "_floats")) return realsIn(n, role + "_floats");
  if (n.has(role + "_int64s")) return integersIn(n, role + "_int64s");
  if (n.has(role + "_tensor")) {
    const Constant entries = n.tensor(role + "_tensor");
    if (entries.dtype() != DType::Other) return entries.load().reshaped({entries.count()});
  }
  unsupported("its ", role, " are strings");
}

Expr labelEncoder(const Reading& n) {
  n.attributes.excuse("default_string");
  const Tensor keys = entriesOf(n, "keys");
  const Tensor values = entriesOf(n, "values");
  const Tensor real = Tensor::ofReals(values.dtype(), {}, {n.real("default_float", -0.0)});
  const Tensor integer = Tensor::ofInts(values.dtype(), {}, {n.integer("default_int64", -1)});
  const Constant fallback = n.has("default_tensor")   ? n.tensor("default_tensor")
                            : isFloat(values.dtype()) ? real
                                                      : integer;
  return lookUp(n[0], keys, {n.b, n.b.constant(values)}, {n.b, n.b.constant(fallback)});
}

Expr arrayFeatureExtractor(const Reading& n) {
  const Expr x = n[0]->rank() == 1 ? n[0].unsqueeze({0}) : n[0];
  return x.apply(Gather{resolveAxis(-1, x->rank())}, {n[1].reshape({elementCount(n[1]->shape())})});
}

// Each input is cut or padded to its share of the row.
Expr featureVectorizer(const Reading& n) {
  const Ints widths = n.ints("inputdimensions");
  if (widths.size() != n.inputCount()) invalid("it has ", n.inputCount(), " inputs and ", widths.size(), " widths");
  Values parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    const Expr x = (n[i]->rank() == 1 ? n[i].unsqueeze({0}) : n[i]).cast(DType::Float32);
    const Dim width = elementCount(part(x->shape(), 1, x->rank()));
    parts.push_back(x.reshape({x->dim(0), width}).pad({0, 0}, {0, widths[i] - width}));
  }
  return concat(n.b, parts, 1);
}

}  // namespace

Respellings featureRespellings() {
  static const Respelling rows[] = {
      {"ai.onnx.ml.ArrayFeatureExtractor", arrayFeatureExtractor, Keep::Always},
      {"ai.onnx.ml.Binarizer", binarizer, Keep::Always},
      {"ai.onnx.ml.FeatureVectorizer", featureVectorizer, Keep::Always},
      {"ai.onnx.ml.Imputer", imputer, Keep::Always},
      {"ai.onnx.ml.LabelEncoder", labelEncoder, Keep::Always},
      {"ai.onnx.ml.Normalizer", normalizer, Keep::Always},
      {"ai.onnx.ml.OneHotEncoder", oneHotEncoder, Keep::Always},
      {"ai.onnx.ml.Scaler", scaler, Keep::Always},
  };
  return rows;
}

}  // namespace ferry::onnx
