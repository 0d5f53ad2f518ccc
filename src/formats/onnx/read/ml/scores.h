// What the models of ai.onnx.ml share: rows of features go in, and scores and labels come out.
// Where the specification is vague, as it is about two classes, these follow ONNX Runtime.
#pragma once

#include "formats/onnx/read/reading.h"

namespace ferry::onnx {

Respellings featureRespellings();
Respellings linearModelRespellings();
Respellings treeRespellings();

// The first input as [rows, features]. A vector is one row.
Expr rowsOf(const Reading& n, DType dtype = DType::Float32);
// The same for a model that knows how many features it takes.
Expr rowsOf(const Reading& n, int64_t features);

// The numbers must fill the shape.
Expr realConstant(Builder& b, const Ints& shape, const std::vector<double>& numbers, DType dtype = DType::Float32);

enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
Transform transformOf(const Reading& n);
// Of [rows, scores]. A single score takes only Probit.
Expr transformed(const Expr& scores, Transform transform);

// [rows, 2] from the second class's score, which is a probability or a margin about zero.
// Logistic takes it for a margin in any case, and the softmaxes do nothing.
enum class Score : uint8_t { Probability, Margin };
Expr forBothClasses(const Expr& second, Score score, Transform transform);

class Labels {
 public:
  // `numbers` names the attribute that has them if they are not strings.
  Labels(const Reading& n, std::string_view numbers);

  int64_t count() const { return count_; }
  // From int32 or bool [rows] or [rows, 1]. Null for strings.
  Value* at(const Expr& classes) const;
  // The same, with each class's index for its label.
  Value* indexAt(const Expr& classes) const;
  // The label of the first highest of [rows, classes].
  Value* ofHighest(const Expr& scores) const;

 private:
  Ints numbers_;
  int64_t count_;
};

}  // namespace ferry::onnx
