// The layers and operations that the reader knows, as rows of one table.
#pragma once

#include "formats/import/node_context.h"
#include "formats/keras/layer.h"
#include "ops/attributes/window.h"

namespace ferry::keras {

// One call of a layer. Its settings and arguments are also its attributes. The first argument is always named "x".
class Reading : public NodeContext {
 public:
  Reading(const Translation& t, const Layer& layer, const Arguments& arguments, const Version& version);

  // Null for an argument that is missing or None.
  const Argument* find(std::string_view name) const;
  const Argument& argument(std::string_view name) const;

  // A tensor, or Python's numbers as one. Those take the type `like`, unless that would lose a fraction.
  Expr tensor(const Argument& argument, std::optional<DType> like = {}) const;
  Expr tensor(std::string_view name, std::optional<DType> like = {}) const { return tensor(argument(name), like); }
  // The tensors in a list; none if it is missing.
  Values tensors(std::string_view name) const;
  // The one input. `floats` gives it in the type that the layer computes in, even if it holds integers.
  Expr x() const;
  Expr floats() const { return x().cast(dtype()); }
  // The sizes in an argument whose parts may be tensors.
  Shape dims(const Argument& argument) const;
  // An integer that stands for all spatial axes, or one for each.
  Ints perAxis(std::string_view name, int64_t count, Ints fallback = {}) const;

  // Bool, or null for none: the mask that the call was given, or else the one that came with its input.
  Value* mask(size_t input = 0) const;
  Value* maskOn(const Argument& tensor) const;

  // 16-bit policies are computed in float32.
  DType dtype() const;
  DType dtypeIn(std::string_view name, DType fallback) const;
  Layout layout() const;

  bool hasWeight(std::string_view name, std::string_view owner = "") const;
  const Constant& storedWeight(std::string_view name, std::string_view owner = "") const;
  // In the type that the layer computes in.
  Expr weight(std::string_view name, std::string_view owner = "") const;
  // The same, checked against what the config says of it.
  Expr weight(std::string_view name, const Shape& expected, std::string_view owner = "") const;

  // An op of the TensorFlow reader's table.
  Expr tensorflow(std::string_view op, const Expr& x, const Values& others = {},
                  const NodeAttributes& given = {}) const;
  Values tensorflowResults(std::string_view op, const Values& operands, const NodeAttributes& given = {}) const;

  const Translation& translation;
  const Layer& layer;
  const Version& version;

 private:
  // The number of weights if there is no such one.
  size_t weightIndex(std::string_view name, std::string_view owner) const;

  const Arguments& arguments_;
};

// What becomes of the mask on a layer's input.
enum class MaskRule : uint8_t {
  Drops,
  Keeps,
  KeepsInKeras3,
  IsIdentity,  // the result is the input itself, so the two have one mask
  Makes,
  Merges,
  Recurrent,
  Attends,
};

struct Row {
  std::string_view names;  // with spaces between them
  Respeller<Reading> read;
  int variant = 0;
  // The arguments after the first, in their order. Other names for one follow it after a "|".
  std::string_view parameters;
  std::span<const WeightRow> weights;
  MaskRule masks = MaskRule::Drops;
  bool readsMasks = false;
  Value* (*makeMask)(const Reading&) = nullptr;  // for Makes and Merges
  std::string_view function;                     // the activation or TensorFlow op, where `read` serves several
};
using Rows = std::span<const Row>;

Rows coreRows();
Rows activationRows();
Rows convolutionRows();
Rows normalizationRows();
Rows reshapingRows();
Rows mergingRows();
Rows recurrentRows();
Rows attentionRows();
Rows preprocessingRows();
Rows categoryRows();
Rows spectrogramRows();
Rows arithmeticRows();
Rows movementRows();

// Null for a name that we do not know.
const Row* findRow(std::string_view name);
std::vector<std::string> rowNames();

// What several families share.
bool usesBias(const Layer& layer);
// The name of the stock function in a setting such as "activation"; empty if it holds anything else.
std::string activationName(const Reading& n, std::string_view setting, std::string_view fallback);
Expr activated(const Reading& n, const Expr& x, std::string_view setting = "activation",
               std::string_view fallback = "linear");
// Scores that a softmax turns into zeros where `keeps` is false.
Expr withoutMasked(const Expr& scores, const Expr& keeps);
Expr maskedSoftmax(const Reading& n, const Expr& x, Value* mask, const Ints& axes);
// With Keras's [kernel..., in / groups, out].
Expr convolved(const Expr& x, const Expr& kernel, Layout layout, const Window& window, int64_t groups = 1);
Window windowOf(const Reading& n, int64_t spatialRank);
Expr alongChannels(const Reading& n, const Expr& vector, int64_t rank);
// As tf.image.resize, with the channels last.
Expr resized(const Reading& n, const Expr& x, const Shape& size, const std::string& method, bool antialias = false);
// Refuses a call with training=True, for a layer that then does something else.
void refuseTraining(const Reading& n);

// Attributes for Reading::tensorflow.
NodeAttributes withText(NodeAttributes attributes, const char* name, std::string_view value);
NodeAttributes integerAttributes(std::initializer_list<std::pair<const char*, int64_t>> values);

}  // namespace ferry::keras
