#include "rewrite/analysis/loops.h"

#include "ops/shaping.h"
#include "rewrite/analysis/values.h"

namespace ferry {

Ints shortVariables(const Node& loop) {
  const Graph& body = *loop.subgraphs[1];
  Ints indices = sequence(0, std::ssize(loop.outputs()));
  std::erase_if(indices, [&](int64_t index) {
    const Value* before = body.inputs()[index];
    return !before->type().isRanked() || before->rank() == 0 || before->dim(0) == body.outputs()[index]->dim(0) ||
           loop.input(index)->dim(0).lowerBound() >= spareRows;
  });
  return indices;
}

bool isDoWhile(const Node& loop) {
  const Value* proceeds = loop.subgraphs[0]->outputs()[0];
  if (proceeds->producedBy<Identity>()) proceeds = proceeds->producer()->input();
  const Constant* first = proceeds->isInput() ? loop.input(inputSlotOf(proceeds))->constant() : nullptr;
  return first && first->uniformValue() == 1.0;
}

}  // namespace ferry
