// One TensorFlow op inside another format's file, read through the TensorFlow reader's table.
//
//   if (isKnownOp("Erf")) node.translate = [](const Translation& t) { return translateOp("Erf", t); };
#pragma once

#include "formats/tensorflow/program.h"

namespace ferry::tensorflow {

// Whether the table has the op, and it means something outside a graph: control flow and variables do not.
bool isKnownOp(std::string_view op);

// The translation's inputs and attributes are the op's, in TensorFlow's order and spelling. Attributes that are left
// out have their defaults. Complex numbers and attributes that hold shapes need a NodeDefinition.
Values translateOp(std::string_view op, const Translation& translation);
// For such attributes as DstT and out_type.
void addTypeAttribute(NodeAttributes& attributes, std::string name, DType dtype);

// A serialised NodeDef.
class NodeDefinition {
 public:
  static NodeDefinition fromWire(std::string_view bytes);
  static NodeDefinition fromJson(std::string_view json);

  const std::string& op() const { return step_.op; }
  const Attributes& attributes() const { return step_.attributes; }
  // The translation must have `attributes().listed()`. A complex tensor has its two parts along one more axis.
  Values translate(const Translation& translation, ListUse listUse = {}) const;

 private:
  std::shared_ptr<const tf::NodeDef> node_;
  Step step_{};
};

}  // namespace ferry::tensorflow
