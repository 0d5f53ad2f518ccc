// Ops that choose among overlapping boxes. A box is two opposite corners, (y, x, y, x); overlap is intersection over
// union. Thresholds are float32 scalars.
#pragma once

#include "ir/op.h"

namespace ferry {

// NonMaxSuppression(boxes[n, 4], scores[n], overlapThreshold, scoreThreshold) takes the best box that scores above the
// threshold, drops those whose overlap with it REACHES the threshold, and repeats. Runtimes break ties as they like:
// see selectBoxes. Gives int32 indices[limit] and scores[limit], both padded with zeros, and the int32 count.
struct NonMaxSuppression {
  static constexpr std::string_view name = "NonMaxSuppression";
  Dim limit;
  double sigma = 0;  // if positive, the scores of the remaining boxes also decay by exp(-overlap^2 / (2 sigma))

  void fields(Fields& field);
  Types infer(Operands operands) const;
  Values decompose(Builder& b, const Values& inputs) const;
};

// The operands and results of NonMaxSuppression, where an overlap must EXCEED the threshold, and among equal scores
// the lower index comes first.
Values selectBoxes(Builder& b, const NonMaxSuppression& op, const Values& inputs);

// The neighbour of a threshold from 0 to 1, which turns "exceeds" into "reaches" and back.
Value* nextFloat(Builder& b, Value* threshold, bool upwards);

// BatchedNms(boxes[batch, n, 4], scores[batch, classes, n], overlapThreshold, scoreThreshold) is selectBoxes for each
// class of each image. Gives int64 [count, 3]: image, class and box. No score threshold is the lowest float32.
struct BatchedNms {
  static constexpr std::string_view name = "BatchedNms";
  Dim limit;             // for each class
  bool centred = false;  // a box is (x, y, width, height) around its centre

  void fields(Fields& field);
  Type infer(Operands operands) const;
  Value* decompose(Builder& b, const Values& inputs) const;
};

// The head of an SSD detector. DetectionPostProcess(encodings[1, n, 4 or more], scores[1, n, classes or one more for
// the background], anchors[n, 4]) gives float32 boxes[1, d, 4], classes[1, d], scores[1, d] and count[1], where d is
// maxDetections * classesPerDetection. Encodings and anchors are (y, x, height, width). Unused entries are zero.
struct DetectionPostProcess {
  static constexpr std::string_view name = "DetectionPostProcess";
  int64_t classes = 1;
  int64_t maxDetections = 1;
  int64_t classesPerDetection = 1;
  int64_t detectionsPerClass = 100;
  bool perClass = false;  // suppress within each class, instead of once by each box's best score
  double scoreThreshold = 0;
  double overlapThreshold = 0;
  std::vector<double> scales;  // the encodings' four divisors

  void fields(Fields& field);
  Types infer(Operands operands) const;
  Values decompose(Builder& b, const Values& inputs) const;
};

}  // namespace ferry
