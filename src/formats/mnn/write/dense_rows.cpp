#include "formats/mnn/write/dense_rows.h"

#include <map>

#include "formats/mnn/write/packing.h"

namespace ferry::mnn {
namespace {

using namespace kit;

class RowKeeper {
 public:
  RowKeeper(Program& program, Block& block) : program_(program), block_(block) {}

  void run() {
    for (Call* call : std::exchange(block_.calls, {})) {
      for (Block& nested : call->blocks) RowKeeper(program_, nested).run();
      for (Term*& input : call->inputs)
        if (rowsFor_.contains(input)) input = rowsFor_.at(input);
      block_.calls.push_back(call);
      if (call->op == "Reshape")
        note(*call);
      else if (const Call* reshape = sharedReshapeOf(*call))
        computeBefore(*reshape, *call);
    }
  }

 private:
  void note(const Call& reshape) {
    const Term& x = reshape.input();
    if ((x.isMadeBy("Convolution") || x.isMadeBy("ConvInt8")) && part(x.shape(), 2, 4) == Shape{1, 1})
      reshapeOf_[&reshape.output()] = &reshape;
    else if (reshapeOf_.contains(&x) && reshapeOf_.at(&x)->input().type == reshape.output().type)
      rowsFor_[&reshape.output()] = reshapeOf_.at(&x)->inputs[0];
  }

  // For an elementwise call whose operands are single numbers, or rows that were reshaped alike.
  const Call* sharedReshapeOf(const Call& call) const {
    if (!isPackedElementwise(call.op)) return nullptr;
    const Call* shared = nullptr;
    for (const Term* input : call.inputs) {
      if (input->constant() && input->rank() == 0) continue;
      const auto reshape = reshapeOf_.find(input);
      if (reshape == reshapeOf_.end() || input->shape() != call.output().shape()) return nullptr;
      if (shared && shared->input().shape() != reshape->second->input().shape()) return nullptr;
      shared = reshape->second;
    }
    return shared;
  }

  void computeBefore(const Call& reshape, Call& call) {
    for (Term*& input : call.inputs)
      if (!input->constant()) input = reshapeOf_.at(input)->inputs[0];
    Term* result = call.outputs[0];
    Term* rows = call.outputs[0] = program_.addTerm(result->type.withShape(reshape.input().shape()));
    rows->maker = &call;
    Call* after =
        block_.calls.emplace_back(program_.addCall("Reshape", {rows, reshape.inputs[1]}, {}, reshape.attributes));
    after->node = call.node;
    after->outputs = {result};
    result->maker = reshapeOf_[result] = after;
  }

  Program& program_;
  Block& block_;
  std::map<const Term*, const Call*> reshapeOf_;  // the call that makes a term of rows
  std::map<const Term*, Term*> rowsFor_;          // the rows that a term was reshaped from and back to
};

}  // namespace

void keepDenseRows(Program& program) {
  for (Block& block : program.blocks) RowKeeper(program, block).run();
  program.dropUnusedCalls();
}

}  // namespace ferry::mnn
