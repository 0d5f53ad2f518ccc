// A model's config as a tree of layers, alike for every release of Keras.
#pragma once

#include "formats/keras/arguments.h"
#include "formats/keras/version.h"
#include "ir/constant.h"

namespace ferry::keras {

struct Layer;
struct Row;

struct WeightRow {
  std::string_view name;
  bool (*isPresent)(const Layer&) = nullptr;  // always, if null
  std::string_view owner;                     // the inner layer that has it, by its Python attribute
  bool isTrainable = true;
};

struct Weight {
  const WeightRow* row;
  std::optional<Constant> value;  // nothing if the file lacks it
};

struct Layer {
  enum Kind : uint8_t {
    Plain,
    Operation,
    Input,
    Sequential,
    Functional,
    TimeDistributed,
    Bidirectional,
    StackedCells,  // an RNN whose layers are its cells
    Transparent,   // a wrapper that only bears on training
  };
  enum class Side : uint8_t { Alone, Forward, Backward };  // within a Bidirectional

  // Null for a setting that is missing or None.
  const Json* find(std::string_view setting) const;
  bool flag(std::string_view setting, bool fallback = false) const;
  bool says(std::string_view setting, std::string_view value) const;
  bool isModel() const { return kind == Sequential || kind == Functional; }
  bool isKerasOp() const { return op.starts_with("ops."); }  // and not one of TensorFlow's
  bool hasWeights() const;
  // The name of its dtype policy: "float32", "mixed_float16".
  std::string policy() const;

  Kind kind = Plain;
  std::string className;
  std::string op;  // its name in the table: the class, or for an operation such as "tf.reshape" or "ops.Reshape"
  std::string name;
  const Row* row = nullptr;          // null for a model, a wrapper, or a layer that we do not know
  std::vector<const Json*> configs;  // its own, then that of an RNN's cell
  const Json* entry = nullptr;       // the object around its config
  std::vector<Layer> layers;         // of a model or a wrapper
  std::vector<Weight> weights;       // its own, in Keras's order
  Side side = Side::Alone;
  bool feedsCell = false;   // a stacked cell before the last
  bool isMirrored = false;  // the backward half, in a config that has only the forward one
};

struct ParsedModel {
  std::string text;  // which the rest refers to
  Json json;
  Version version;
  Layer model;
};

Layer parseLayer(const Json& entry, const Version& version);
// Those that can bear on its results.
Arguments settingsOf(const Layer& layer);
Layer parseModel(const Json& entry, const Version& version);

}  // namespace ferry::keras
