// Branches and loops. A subgraph captures nothing; its inputs are matched by name, or in ONNX's loops by position.
#include <algorithm>

#include "formats/mnn/read/reading.h"
#include "ops/formulas/lists.h"

namespace ferry::mnn {
namespace {

using NameLists = flatbuffers::Vector<flatbuffers::Offset<fb::Names>>;

struct Tagged {
  Value* value;
  fb::Format format;
};
using Named = std::map<std::string, Tagged>;

std::vector<Tagged> call(const Reading& n, Builder& b, const Subgraph& callee, const std::vector<Tagged>& arguments) {
  Values values;
  for (const auto& [value, format] : arguments) {
    if (values.size() < callee.listing->inputs.size())
      callee.tags->formats[callee.listing->inputs[values.size()].tensor] = format;
    values.push_back(value);
  }
  std::vector<Tagged> results;
  for (Value* result : n.translation.call(b, *callee.listing, values))
    results.push_back({result, callee.tags->formats[callee.listing->outputs[results.size()].tensor]});
  return results;
}

const Tagged& named(const Named& tensors, const std::string& name) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) invalid("nothing gives its subgraph's tensor ", name);
  return found->second;
}

std::vector<Tagged> callByName(const Reading& n, Builder& b, const Subgraph& callee, const Named& known) {
  std::vector<Tagged> arguments;
  for (const ListedEnd& input : callee.listing->inputs) arguments.push_back(named(known, input.name));
  return call(n, b, callee, arguments);
}

Named byOutputName(const Subgraph& callee, const std::vector<Tagged>& results) {
  Named tensors;
  for (size_t i = 0; i < results.size(); ++i) tensors.emplace(callee.listing->outputs[i].name, results[i]);
  return tensors;
}

// Each operand under every name that it has in the subgraphs.
Named operandsByName(const Reading& n, const NameLists* lists) {
  Named tensors;
  size_t slot = 0;
  for (const fb::Names* list : itemsOf(lists)) {
    for (const flatbuffers::String* name : itemsOf(list->names())) tensors[name->str()] = {n[slot], n.formatOf(slot)};
    ++slot;
  }
  return tensors;
}

Expr holds(Builder& b, Value* flag) { return isPositive({b, flag}).reshape({}); }

Values readIf(const Reading& n) {
  const fb::If* table = n.site.op->parameter_as_If();
  if (!table) invalid("it has no branches");
  n.attributes.excuseAll();
  const Named operands = operandsByName(n, table->inputs());
  const auto side = [&](size_t index) {
    return [&, index](Builder& b) {
      const Subgraph& callee = n.site.callees[index];
      const std::vector<Tagged> results = callByName(n, b, callee, operands);
      if (!table->outputs() && results.size() < n.outputCount) invalid("a branch lacks a result");
      const Named byName = byOutputName(callee, results);
      Values values;
      for (size_t i = 0; i < n.outputCount; ++i) {
        const fb::Names* names = table->outputs() ? itemAt(table->outputs(), std::ssize(values), "result") : nullptr;
        const Tagged& result =
            names ? named(byName, itemAt(names->names(), static_cast<int64_t>(index), "name")->str()) : results[i];
        n.giveFormat(i, result.format);
        values.push_back(result.value);
      }
      return values;
    };
  };
  return n.b.conditional(holds(n.b, n[0]), side(0), side(1));
}

// ONNX's Loop. The variables are the pass, the condition, the body's own, and a list for each item that it leaves.
Values countedLoop(const Reading& n) {
  const Subgraph& body = n.site.callees[0];
  const Expr limit = n[0].reshape({});
  Values initial = n.inputs();
  initial[1] = holds(n.b, n[1]);
  initial[0] = n.b.scalar(0, DType::Int32);
  const size_t firstList = initial.size();
  if (n.outputCount + 2 < firstList || body.listing->outputs.size() <= n.outputCount)
    invalid("its body lacks a result");
  while (initial.size() < n.outputCount + 2) initial.push_back(newList(n.b, 0, DType::Float32));

  const auto proceeds = [&](Builder& b, const Values& now) -> Value* {
    return Expr(b, now[0]).binary(Binary::Less, limit).binary(Binary::And, now[1]);
  };
  const auto pass = [&](Builder& b, const Values& now) {
    // The body sees the first condition at every pass.
    std::vector<Tagged> arguments{{now[0], fb::Format::NCHW}, {n[1], n.formatOf(1)}};
    for (size_t i = 2; i < firstList; ++i) arguments.push_back({now[i], n.formatOf(i)});
    const std::vector<Tagged> results = call(n, b, body, arguments);
    Values next{Expr(b, now[0]) + 1, holds(b, results[0].value)};
    for (size_t i = 2; i < now.size(); ++i) {
      const auto [value, format] = results[i - 1];
      n.giveFormat(i - 2, format);
      next.push_back(i < firstList ? value : pushItem(b, now[i], value, Alike::Promised));
    }
    return next;
  };
  Values last = n.b.loop(initial, proceeds, pass);
  for (size_t i = firstList; i < last.size(); ++i) last[i] = stackList(n.b, withElementShape(n.b, last[i], {}));
  return {last.begin() + 2, last.end()};
}

// TensorFlow's. An update goes from a result of the body to a name that the subgraphs take as an input.
class NamedLoop {
 public:
  NamedLoop(const Reading& n, const fb::While& table)
      : n_(n), table_(table), operands_(operandsByName(n, table.inputs())) {
    for (const fb::Names* update : itemsOf(table.updates())) {
      const std::string source = itemAt(update->names(), 0, "name")->str();
      const std::string target = itemAt(update->names(), 1, "name")->str();
      if (!operands_.contains(target)) continue;
      const Variable variable{source, operands_.at(target).value};
      const auto known = std::ranges::find(variables_, variable);
      variableOf_[target] = known - variables_.begin();
      if (known == variables_.end()) variables_.push_back(variable);
    }
  }

  Values build() const {
    Values initial;
    for (const Variable& variable : variables_) initial.push_back(variable.initial);
    const auto proceeds = [&](Builder& b, const Values& now) -> Value* {
      const std::vector<Tagged> results = callByName(n_, b, n_.site.callees[1], tensorsAt(now));
      if (results.empty()) invalid("its condition gives nothing");
      return holds(b, results[0].value);
    };
    const auto pass = [&](Builder& b, const Values& now) {
      const Subgraph& body = n_.site.callees[0];
      const Named results = byOutputName(body, callByName(n_, b, body, tensorsAt(now)));
      Values next;
      for (const Variable& variable : variables_) next.push_back(named(results, variable.source).value);
      return next;
    };
    const Named last = tensorsAt(n_.b.loop(initial, proceeds, pass));
    Values results;
    for (const flatbuffers::String* name : itemsOf(table_.outputs())) {
      const Tagged& result = named(last, inputFor(name->str()));
      n_.giveFormat(results.size(), result.format);
      results.push_back(result.value);
    }
    return results;
  }

 private:
  struct Variable {
    std::string source;
    Value* initial;
    bool operator==(const Variable&) const = default;
  };

  Named tensorsAt(const Values& now) const {
    Named tensors = operands_;
    for (const auto& [name, index] : variableOf_) tensors[name].value = now[index];
    return tensors;
  }

  // A result is named as an input, or as what the body updates one with.
  std::string inputFor(const std::string& result) const {
    if (operands_.contains(result)) return result;
    for (const auto& [name, index] : variableOf_)
      if (variables_[index].source == result) return name;
    unsupported("its result ", result, " is none of its variables");
  }

  const Reading& n_;
  const fb::While& table_;
  Named operands_;
  std::vector<Variable> variables_;
  std::map<std::string, size_t> variableOf_;
};

Values readWhile(const Reading& n) {
  const fb::While* table = n.site.op->parameter_as_While();
  if (!table) unsupported("we do not read a loop of the runtime's own commands");
  n.attributes.excuseAll();
  return table->condition() ? NamedLoop(n, *table).build() : countedLoop(n);
}

}  // namespace

std::vector<Respelling> controlRespellings() { return {{fb::Kind::If, readIf}, {fb::Kind::While, readWhile}}; }

}  // namespace ferry::mnn
