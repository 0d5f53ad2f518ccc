// From a listing to the IR, with the user's edits to the model's ends.
#pragma once

#include <map>

#include "formats/model.h"

namespace ferry {

enum class StateHandling : uint8_t { Keep, Expose, Reset };

struct ImportOptions {
  std::map<std::string, Ints> inputShapes;  // -1 leaves an axis dynamic; the name "" means the only input
  std::map<std::string, int64_t> dims;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> bypass;
  std::map<std::string, std::string> rename;
  std::string signature;
  StateHandling state = StateHandling::Keep;
  bool quantizes = false;  // the user asks for integers, so how floats are rounded onto a grid need not be kept
  std::string to;          // the format to be written, if any: within its family a reader may keep a node as Opaque
  // For a reader that builds a language model's graphs itself: see formats/chat/interface.h.
  bool fixesCache = false;
  bool fixesSizes = false;         // the device must know every size before the model runs
  std::optional<int64_t> context;  // the tokens that a fixed cache holds
};

// Nodes that cannot be translated are the model's problems. Options that do not fit the model are usage errors.
Model importModel(ListedModel& listed, const ImportOptions& options);

}  // namespace ferry
