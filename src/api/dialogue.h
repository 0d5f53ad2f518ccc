// Runs a language model as an app does, in our interpreter: a prompt, then one token at a time over the cache.
#pragma once

#include "formats/model.h"

namespace ferry {

// Whether the model has one of the interfaces of formats/chat/interface.h, with room for a prompt and no other inputs.
bool holdsDialogue(const Model& model);

struct Dialogue {
  Ints prompt;
  Ints steps;  // the tokens that follow it
  int64_t batch = 1;
};

// One that both models have room for.
Dialogue dialogueFor(const Model& first, const Model& second);

// Float32 [steps, vocabulary]: the logits after each step.
Tensor logitsIn(const Model& model, const Dialogue& dialogue);

}  // namespace ferry
