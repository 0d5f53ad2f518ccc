#include "formats/tensorflow/single_op.h"

#include "base/words.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/ops/table.h"
#include "schema/tensorflow_fields.h"

namespace ferry::tensorflow {
namespace {

constexpr std::string_view graphOps =
    "Switch RefSwitch _SwitchN LoopCond NextIteration RefNextIteration ReadVariableOp TemporaryVariable "
    "DestroyTemporaryVariable _ParallelConcatStart HashTable HashTableV2 LookupTableFind LookupTableFindV2 "
    "LookupTableSize LookupTableSizeV2";

Values translateAlone(const Step& step, const Translation& translation) {
  if (!isKnownOp(step.op)) unsupported("we do not know the TensorFlow op ", step.op);
  return translateStep(step, *findOp(step.op), translation);
}

}  // namespace

bool isKnownOp(std::string_view op) {
  const OpRow* row = findOp(op);
  return row && !row->writesVariable && !hasWord(graphOps, op);
}

Values translateOp(std::string_view op, const Translation& translation) {
  return translateAlone({.op = std::string(op)}, translation);
}

void addTypeAttribute(NodeAttributes& attributes, std::string name, DType dtype) {
  addType(attributes.add(std::move(name)), dataTypeOf(dtype));
}

NodeDefinition NodeDefinition::fromWire(std::string_view bytes) {
  const auto node = std::make_shared<tf::NodeDef>();
  if (!node->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) invalid("its NodeDef is damaged");
  NodeDefinition definition;
  definition.node_ = node;
  definition.step_.op = node->op();
  definition.step_.attributes = Attributes(node.get());
  return definition;
}

NodeDefinition NodeDefinition::fromJson(std::string_view json) {
  const SourcePtr wire = wireFromJson(*memorySource(json), tensorflow_fields::NodeDef).bytes;
  return fromWire(readString(*wire, 0, wire->size()));
}

Values NodeDefinition::translate(const Translation& translation, ListUse listUse) const {
  Step step = step_;
  step.listUse = listUse;
  return translateAlone(step, translation);
}

}  // namespace ferry::tensorflow
