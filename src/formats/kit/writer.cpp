#include "formats/kit/writer.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/trace.h"

namespace ferry {

using namespace kit;

namespace {

// A table's predicate may ask for a size or a rank that is not known.
Verdict verdictOf(const std::function<Verdict()>& judge) {
  try {
    return judge();
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return Refusal{Limit::DynamicShape, error.message};
  }
}

}  // namespace

Writer::Writer(WriteOptions options, const Annotations& source, SpellingTables spellings)
    : options_(std::move(options)), judge_(options_.profile.runtimes, /*version=*/0), source_(source) {
  for (const auto table : spellings) spellings_ = joined(std::move(spellings_), table());
}

std::string_view Writer::runtimeName() const {
  const auto lastFirst = std::views::reverse(judge_.runtimes());
  return (*std::ranges::find_if(lastFirst, [](const Runtime* each) { return each->severity != Severity::Slow; }))->name;
}

Spelled Writer::spell(Speller& out, const Node& node) const {
  const auto spelling = std::ranges::find(spellings_, &node.op().kind(), &Spelling::op);
  if (spelling != spellings_.end()) return spelling->spell(out, node);
  return Refusal{Limit::Op, text(judge_.runtimes()[0]->name, " has no ", node.op().label())};
}

Terms Writer::spellRun(Speller& out, const Signature& signature, const Terms& inputs) const {
  return out.inlined(*signature.graph, inputs);
}

Verdict Writer::judge(const Node& node) const {
  Program trial;
  Block block;
  Verdict gravest = Speller(*this, trial, block, nullptr).spell(node);
  for (const Call* call : block.calls) {
    if (gravest && gravest->severity == Severity::Required) break;
    Verdict verdict = judge_.verdictOn(*call, /*isFinal=*/false);
    if (verdict && (!gravest || isGraver(verdict->severity, gravest->severity))) gravest = std::move(verdict);
  }
  return gravest;
}

bool Writer::keepsBlocks(const Node& node) const {
  Program trial;
  Block block;
  const auto readsBlocks = [&](const Call* call) {
    if (!call->anyInput([](const Term& term) { return term.blocks != nullptr; })) return false;
    const Verdict refusal = judge_.verdictOn(*call, /*isFinal=*/false);
    return !refusal || refusal->limit != Limit::Quantization;
  };
  return !Speller(*this, trial, block, nullptr).spell(node) && std::ranges::any_of(block.calls, readsBlocks);
}

Program Writer::spellModel(Model& model, const LegaliseSizes& legaliseSizes, std::vector<Problem>& offDevice) const {
  const auto check = [&](const Call& call) {
    const Verdict refusal = verdictOf([&] { return judge_.verdictOn(call, /*isFinal=*/true); });
    if (!refusal || refusal->severity == Severity::Slow) return;
    (refusal->severity == Severity::Required ? model.problems : offDevice).push_back({originOf(call), refusal->reason});
  };

  Program program;
  for (const Signature& signature : model.signatures) {
    Block& block = program.blocks.emplace_back();
    try {
      Speller(*this, program, block, &legaliseSizes).spell(signature);
    } catch (const Unspellable& failure) {
      model.problems.push_back(failure.problem);
    }
    for (Term* input : block.inputs) check(endCall("input", input, input->name));
    for (Term* output : block.outputs) check(endCall("output", output, output->name));
  }
  if (!model.problems.empty()) return program;

  program.dropUnusedCalls();
  arrange(program);
  for (const Call* call : program.calls()) {
    check(*call);
    if (!isTracing()) continue;
    const Term* subject = judge_.subjectOf(*call);
    trace("  calls ", call->op, " on ",
          subject ? text(subject->isQuantized() ? "quantized " : "", subject->dtype()) : "nothing");
  }
  return program;
}

}  // namespace ferry
