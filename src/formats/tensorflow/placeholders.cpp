#include "formats/tensorflow/placeholders.h"

#include <algorithm>
#include <set>

#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

// Unknown sizes are -1.
std::optional<Ints> constantShape(Port port) {
  const Step& step = *sourceOf(port).step;
  if (step.weights) return step.weights->shape();
  if (step.op != "Const") return std::nullopt;
  return sizesOf(step.attributes["value"].tensor().tensor_shape());
}

// As dropout scales its noise: RandomUniform * (max - min) + min.
bool isNoise(Port port) {
  while (port.step->is("Add AddV2 Mul") && !port.step->inputs.empty()) port = port.step->inputs[0];
  return port.step->op == "RandomUniform";
}

// The shape that a step requires of one of its inputs, if it requires a rank.
std::optional<Ints> requiredShape(const Step& step, size_t slot) {
  if (step.is("Conv2D _FusedConv2D DepthwiseConv2dNative Conv3D") && slot == 0) {
    Ints shape(step.op == "Conv3D" ? 5 : 4, -1);
    const std::optional<Ints> filter = constantShape(step.input(1));
    const bool isChannelsFirst = step.attributes["data_format"].s().starts_with("NC");
    if (filter && filter->size() == shape.size()) shape[isChannelsFirst ? 1 : shape.size() - 1] = filter->end()[-2];
    return shape;
  }
  if (step.is("MatMul _FusedMatMul")) {
    const std::optional<Ints> weights = constantShape(step.input(1));
    if (!weights || weights->size() != 2 || step.attributes["transpose_a"].b()) return Ints{-1, -1};
    return Ints{-1, (*weights)[step.attributes["transpose_b"].b() ? 1 : 0]};
  }
  if (slot == 0 && step.is("MaxPool AvgPool FusedBatchNorm ResizeBilinear ResizeNearestNeighbor ResizeBicubic "
                           "DepthToSpace SpaceToDepth CropAndResize LRN"))
    return Ints(4, -1);
  if (slot == 0 && step.is("Transpose Pad PadV2 MirrorPad Tile")) {
    const std::optional<Ints> perAxis = constantShape(step.input(1));
    if (perAxis && !perAxis->empty() && perAxis->front() >= 0 && perAxis->front() <= maximumRank)
      return Ints(perAxis->front(), -1);
  }
  const bool isPredicate = (slot == 1 && step.is("Switch RefSwitch")) || (slot == 0 && step.is("If StatelessIf"));
  const bool isDropoutRate =
      step.is("Add AddV2 GreaterEqual") && step.inputs.size() == 2 && isNoise(step.inputs[1 - slot]);
  if (isPredicate || isDropoutRate) return Ints();
  return std::nullopt;
}

// Whether whatever suits the step's result suits this input too.
bool keepsShape(const Step& step, size_t slot) {
  if (step.is("Add AddV2 Sub Mul Div RealDiv Minimum Maximum") && step.inputs.size() == 2)
    return constantShape(step.inputs[1 - slot]).has_value();
  return slot == 0 && step.is("Identity Cast BiasAdd Relu Relu6 Sigmoid Tanh Abs Neg FakeQuantWithMinMaxVars");
}

std::optional<Ints> requiredShape(Port input, const std::vector<Step*>& steps) {
  std::set<Port> alike{input};
  for (Step* step : steps) {
    for (size_t slot = 0; slot < step->inputs.size(); ++slot) {
      if (!alike.contains(step->inputs[slot])) continue;
      if (std::optional<Ints> shape = requiredShape(*step, slot)) return shape;
      if (keepsShape(*step, slot)) alike.insert({step});
    }
  }
  return std::nullopt;
}

}  // namespace

bool isPlaceholder(const Step& step) { return step.is("Placeholder PlaceholderV2"); }

Type declaredType(const Step& placeholder) {
  if (placeholder.type) return *placeholder.type;
  return placeholder.attributes.declaredResult(0).value_or(Type::unranked(DType::Other));
}

// Old graphs spell an unknown shape as that of a scalar.
void settleInputType(const End& input, const std::vector<Step*>& steps, const ImportOptions& options) {
  Step& placeholder = *input.port.step;
  const Type declared = declaredType(placeholder);
  if (declared.isRanked() && declared.rank() > 0) return;
  const auto isGiven = [&](const std::string& name) { return options.inputShapes.contains(name); };
  if (isGiven("") || isGiven(input.name) || isGiven(placeholder.name + ":0")) {
    placeholder.type = Type::unranked(declared.element);
  } else if (const std::optional<Ints> required = requiredShape(input.port, steps)) {
    Shape shape;
    for (const int64_t size : *required) shape.push_back(size < 0 ? Dim::symbol() : size);
    placeholder.type = declared.withShape(shape);
  }
}

}  // namespace ferry::tensorflow
