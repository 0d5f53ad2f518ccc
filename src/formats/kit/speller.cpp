#include "formats/kit/speller.h"

#include <algorithm>

#include "base/error.h"
#include "formats/kit/writer.h"
#include "ir/core_ops.h"

namespace ferry::kit {

struct Speller::Frame {
  Graph& graph;
  SizeComputer sizes;
  Terms terms;  // by the id of their value
  Node* current = nullptr;
};

int64_t Speller::version() const { return writer_.tables().version(); }

const Annotations& Speller::source() const { return writer_.source(); }

Term*& Speller::termOf(const Value& value) {
  if (value.id() >= frame_->terms.size()) frame_->terms.resize(frame_->graph.valueCount());
  return frame_->terms[value.id()];
}

Term* Speller::of(const Value* value) {
  if (!value) return nullptr;
  if (frame_ && termOf(*value)) return termOf(*value);
  ensure(!frame_ || value->constant(), "the value ", value->name, " is used before it is computed");
  Term* term = program_.addTerm(value->type());
  term->value = value;
  return frame_ ? termOf(*value) = term : term;
}

Terms Speller::of(const Values& values) {
  Terms terms;
  for (const Value* value : values) terms.push_back(of(value));
  return terms;
}

Term* Speller::constant(Constant constant, const std::string& name) {
  Term* term = program_.addConstant(std::move(constant));
  term->name = name;
  return term;
}

Term* Speller::scalar(double number, DType dtype) {
  return constant(Tensor::ofReals(DType::Float64, {}, {number}).converted(dtype));
}

Term* Speller::sizes(const Shape& elements, std::optional<Ints> shape) {
  const DType dtype = writer_.sizeType();
  if (!shape) shape = {std::ssize(elements)};
  Term* term = isStatic(elements) ? constant(saturatedSizes(fixedSizes(elements), dtype).reshaped(*shape))
                                  : uncomputed_.emplace_back(variables({{dtype, shapeOf(*shape)}})[0], elements).first;
  term->holdsSizes = true;
  return term;
}

Term* Speller::newShape(const Shape& shape) {
  Shape elements = shape;
  const auto dynamic = std::ranges::find_if_not(elements, &Dim::isStatic);
  if (dynamic != elements.end()) *dynamic = -1;
  // Beside a size of 0, a -1 could stand for anything.
  const bool isSafe = isStatic(elements) && !std::ranges::contains(elements, Dim(0));
  return sizes(isSafe ? elements : shape);
}

Terms Speller::variables(const Types& types) {
  Terms terms;
  for (const Type& type : types) terms.push_back(program_.addTerm(type));
  return terms;
}

Term* Speller::call(std::string_view op, Terms inputs, Attributes attributes) {
  const Type result = Type::unranked(inputs.empty() ? DType::Float32 : inputs[0]->element());
  return call(result, op, std::move(inputs), std::move(attributes));
}

Term* Speller::call(const Type& result, std::string_view op, Terms inputs, Attributes attributes) {
  return add({result}, op, std::move(inputs), std::move(attributes)).outputs[0];
}

Call& Speller::add(const Types& results, std::string_view op, Terms inputs, Attributes attributes) {
  Call& call = *pending_.emplace_back(program_.addCall(op, std::move(inputs), results, std::move(attributes)));
  call.node = node_;
  if (node_) call.meets = writer_.nonFiniteSites.at(node_->origin);
  call.depth = depth_;
  call.computesSizes = computesSizes_;
  return call;
}

Call& Speller::addWhole(std::string_view op, Terms inputs, Attributes attributes) {
  return add(typesOf(node_->outputs()), op, std::move(inputs), std::move(attributes));
}

Terms Speller::again(const Call& call, Terms inputs) {
  Call& copy = add({}, call.op, {}) = call;
  copy.inputs = std::move(inputs);
  for (Term*& output : copy.outputs) {
    const Term& original = *std::exchange(output, program_.addTerm(output->type));
    output->attributes = original.attributes;
    output->maker = &copy;
  }
  return copy.outputs;
}

Verdict Speller::spell(const Node& node) {
  node_ = &node;
  const Spelled spelled = writer_.spell(*this, node);
  if (spelled.refusal) return spelled.refusal;
  ensure(spelled.results.size() == node.outputs().size(), "the spelling of ", node.op().label(), " lacks a result");
  for (size_t i = 0; i < spelled.results.size(); ++i) {
    Term* result = spelled.results[i];
    if (result->maker && result->maker->node == &node && !result->value) {
      result->value = node.output(i);
      result->type = node.output(i)->type();
    }
    if (frame_) termOf(*node.output(i)) = result;
  }
  commitPending();
  return std::nullopt;
}

void Speller::commitPending(const Quirk* cured) {
  for (Call* call : std::exchange(pending_, {})) {
    if (cured) call->cured.push_back(cured);
    commit(*call);
  }
}

void Speller::commit(Call& call) {
  for (Term*& input : call.inputs) {
    const auto sizes = std::ranges::find(uncomputed_, input, &std::pair<Term*, Shape>::first);
    if (!frame_ || sizes == uncomputed_.end()) continue;
    input = of(compute(*frame_->current, sizes->second, input->dtype(), fixedSizes(input->shape())));
    input->holdsSizes = true;
  }

  const Quirk* quirk = writer_.tables().curableQuirkOf(call);
  if (!quirk) {
    for (Term* input : call.inputs)
      if (input) input->isRead = true;
    block_->calls.push_back(&call);
    return;
  }
  // Later calls know the old results, so the cure's calls are made to give those.
  const Terms results = quirk->answer.cure(*this, call);
  for (Call* added : pending_)
    for (size_t i = 0; i < results.size(); ++i) {
      std::ranges::replace(added->inputs, results[i], call.outputs[i]);
      std::ranges::replace(added->outputs, results[i], call.outputs[i]);
      call.outputs[i]->maker = results[i]->maker;
    }
  commitPending(quirk);
}

Value* Speller::compute(Node& user, const Shape& elements, DType dtype, const Ints& shape) {
  Node* const previous = user.previous();
  Value* result = frame_->sizes.compute(user, elements, dtype, shape);
  Speller inner = *this;
  inner.pending_.clear();
  inner.computesSizes_ = true;
  for (Node* node = previous ? previous->next() : frame_->graph.first(); node != &user; node = node->next())
    inner.emit(*node);
  return result;
}

void Speller::emit(Node& node) {
  Node* const outer = std::exchange(frame_->current, &node);
  try {
    if (const auto* known = node.as<Sizes>()) {
      Value* computed = compute(node, known->elements, known->element.dtype, known->shape);
      frame_->graph.replace(node.output(), computed);
    } else if (!node.is<ReadSizes>()) {
      if (const Verdict refusal = spell(node)) unsupported(refusal->reason);
      if (!computesSizes_) frame_->sizes.notice(node);
    }
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    throw Unspellable{{node.origin, error.message}};
  }
  uncomputed_.clear();
  frame_->current = outer;
}

Terms Speller::inlined(Graph& graph, const Terms& arguments) {
  if (!legaliseSizes_) return variables(typesOf(graph.outputs()));
  commitPending();
  Frame frame{graph, {graph, writer_, writer_.sizeType(), *legaliseSizes_}};
  Speller inner(writer_, program_, *block_, legaliseSizes_);
  inner.frame_ = &frame;
  inner.depth_ = depth_;
  for (size_t i = 0; i < arguments.size(); ++i) inner.termOf(*graph.inputs()[i]) = arguments[i];
  for (Node* node : graph.nodes()) inner.emit(*node);
  return inner.of(graph.outputs());
}

Block Speller::block(Terms inputs, const std::function<Terms(Speller&)>& fill) {
  Block nested{std::move(inputs)};
  if (!legaliseSizes_) return nested;
  Speller inner(writer_, program_, nested, legaliseSizes_);
  inner.node_ = node_;
  inner.depth_ = depth_ + 1;
  for (Term* result : fill(inner)) nested.outputs.push_back(inner.curedEnd("result", result, {}));
  inner.commitPending();
  return nested;
}

Block Speller::block(Graph& graph, const Terms& inputs) {
  return block(inputs, [&](Speller& inner) {
    Terms arguments;
    for (Term* input : inputs) {
      input->value = graph.inputs()[arguments.size()];
      arguments.push_back(inner.curedEnd("argument", input, {}));
    }
    return inner.inlined(graph, arguments);
  });
}

Term* Speller::curedEnd(std::string_view kind, Term* term, const std::string& name) {
  commitPending();
  Call end = endCall(kind, term, name);
  end.node = node_;
  end.depth = depth_;
  while (const Quirk* quirk = writer_.tables().curableQuirkOf(end)) {
    end.inputs = quirk->answer.cure(*this, end);
    end.cured.push_back(quirk);
    commitPending(quirk);
  }
  if (kind == "output" || kind == "result") end.input().isEnd = true;
  if (kind == "output") end.input().name = name;
  return end.inputs[0];
}

void Speller::spell(const Signature& signature) {
  Terms arguments;
  for (const std::string& name : signature.inputNames) {
    const Value* value = signature.graph->inputs()[arguments.size()];
    Term* input = block_->inputs.emplace_back(program_.addTerm(value->type()));
    input->value = value;
    input->name = name;
    input->isEnd = true;
    arguments.push_back(curedEnd("input", input, name));
  }
  const Terms results = writer_.spellRun(*this, signature, arguments);
  for (const std::string& name : signature.outputNames)
    block_->outputs.push_back(curedEnd("output", results[block_->outputs.size()], name));
  commitPending();
}

Terms withFirst(Speller& out, const Call& call, Term* first) {
  Terms inputs = call.inputs;
  inputs[0] = first;
  return out.again(call, inputs);
}

Call endCall(std::string_view kind, Term* term, const std::string& name) {
  return {.op = kind, .inputs = {term}, .name = name};
}

}  // namespace ferry::kit
