// Flex operators: the TensorFlow ops that its converter left in a file, for a delegate that links TensorFlow itself.
#pragma once

#include <map>

#include "formats/tensorflow/single_op.h"
#include "formats/tflite/read/reading.h"

namespace ferry::tflite {

class FlexOperators {
 public:
  explicit FlexOperators(const LiteFile& file);

  // Whether it is a Flex operator that the TensorFlow reader knows.
  bool isKnown(const Operator& op) const { return nodes_.contains(op.table); }
  // Whether the file's variant tensors are all tensor lists that we can follow from their creation to their last use.
  bool followsLists() const { return followsLists_; }

  // Without inputs and outputs. If `mayPassThrough`, a form that the TensorFlow reader refuses stays a Flex operator.
  ListedNode listedNodeOf(const Operator& op, bool mayPassThrough) const;

 private:
  struct Node {
    tensorflow::NodeDefinition definition;
    tensorflow::ListUse listUse;
  };
  class ListStudy;

  std::map<const schema::Operator*, Node> nodes_;
  bool followsLists_ = false;
};

}  // namespace ferry::tflite
