#include "formats/kit/program.h"

#include <algorithm>
#include <ranges>

namespace ferry::kit {
namespace {

void collectCalls(const Block& block, std::vector<const Call*>& calls) {
  for (const Call* call : block.calls) {
    calls.push_back(call);
    for (const Block& nested : call->blocks) collectCalls(nested, calls);
  }
}

void dropUnused(Block& block, std::vector<bool>& isUsed) {
  const auto use = [&](const Terms& terms) {
    for (const Term* term : terms)
      if (term) isUsed[term->id] = true;
  };
  use(block.outputs);
  for (Call*& call : std::views::reverse(block.calls)) {
    if (!call->hasEffect && std::ranges::none_of(call->outputs, [&](const Term* term) { return isUsed[term->id]; })) {
      call = nullptr;
      continue;
    }
    use(call->inputs);
    for (Block& nested : call->blocks) dropUnused(nested, isUsed);
  }
  std::erase(block.calls, nullptr);
}

}  // namespace

bool Term::isEmpty() const { return type.isRanked() && std::ranges::contains(shape(), Dim(0)); }

bool Term::isMadeBy(std::string_view op) const { return maker && maker->op == op; }

const Attribute::Content& Call::attribute(std::string_view name) const {
  return std::ranges::find(attributes, name, &Attribute::name)->content;
}

bool Call::anyInput(bool (*holds)(const Term&)) const {
  return std::ranges::any_of(inputs, [&](const Term* term) { return term && holds(*term); });
}

bool Call::anyTerm(bool (*holds)(const Term&)) const {
  return anyInput(holds) || std::ranges::any_of(outputs, [&](const Term* term) { return holds(*term); });
}

Term* Program::addTerm(Type type) {
  Term& term = terms_.emplace_front(std::move(type));
  term.id = termCount_++;
  return &term;
}

Term* Program::addConstant(Constant constant, Attributes attributes) {
  Term* term = addTerm(constant.type());
  term->literal = std::make_unique<Constant>(std::move(constant));
  term->attributes = std::move(attributes);
  return term;
}

Call* Program::addCall(std::string_view op, Terms inputs, const Types& results, Attributes attributes) {
  Call& call = calls_.emplace_front(op, std::move(inputs), Terms(), std::move(attributes));
  for (const Type& type : results) call.outputs.emplace_back(addTerm(type))->maker = &call;
  return &call;
}

std::vector<const Call*> Program::calls() const {
  std::vector<const Call*> all;
  for (const Block& block : blocks) collectCalls(block, all);
  return all;
}

void Program::dropUnusedCalls() {
  std::vector<bool> isUsed(termCount_);
  for (Block& block : blocks) dropUnused(block, isUsed);
}

Origin originOf(const Call& call) { return call.node ? call.node->origin : Origin(); }

std::string Namer::claim(const Term& term) {
  if (!term.name.empty()) return term.isEnd ? term.name : claim(term.name);
  if (term.value && !term.value->name.empty()) return claim(term.value->name);
  if (term.maker) return claim(text(nameOf(*term.maker), "/", term.maker->op));
  return claim(term.constant() ? "constant" : "input");
}

std::string Namer::nameOf(const Call& call) const {
  const bool hasSource = call.node && !call.node->origin.empty();
  return hasSource ? model_.sourceNodes[call.node->origin[0]].name : std::string(call.op);
}

}  // namespace ferry::kit
