#include "formats/ncnn/write/wiring.h"

#include <algorithm>
#include <map>

#include "formats/ncnn/write/mats.h"

namespace ferry::ncnn {
namespace {

// Turns off float16 arithmetic, float16 storage and bfloat16 storage, which apps and ARM's defaults turn on.
const Attribute keepsFloat32{"featmask", 0b111};

Attributes sizesOf(const Term* blob) {
  const Ints sizes = sizesOr(matOf(blob).item(), -1);
  Attributes attributes;
  for (const std::string_view name : axisNames(std::ssize(sizes)))
    attributes.emplace_back(name, sizes[attributes.size()]);
  return attributes;
}

Call* addSource(Program& program, std::string_view type, Term* blob, Terms arrays) {
  Call* call = program.addCall(type, std::move(arrays), {}, sizesOf(blob));
  call->outputs = {blob};
  blob->maker = call;
  return call;
}

using ConstantKey = std::pair<std::pair<const Source*, Ints>, Ints>;

ConstantKey keyOf(const Term& term) { return {term.constant()->identity(), term.constant()->shape()}; }

// Gemm packs weights that come as a blob at each run. That doubles the time of one row, and is lost in that of many.
bool mayTakeWeightsAsBlob(const Call& call) {
  constexpr int64_t fewestRows = 16;
  if (call.op != "Gemm" || call.integer("constantB") == 0) return false;
  const Element& weights = call.input(1).constant()->element();
  const bool isSequence = call.node->input()->rank() > 2;
  return (weights == DType::Float32 || weights == DType::Float16) &&
         call.input().shape()[0].valueOr(isSequence ? fewestRows : 1) >= fewestRows;
}

// Each layer holds its own copy of its weights, where a blob can serve many.
void shareWeights(Program& program) {
  std::map<ConstantKey, std::vector<Call*>> users;
  for (Call* call : program.blocks[0].calls)
    if (mayTakeWeightsAsBlob(*call)) users[keyOf(call->input(1))].push_back(call);
  for (const auto& [key, calls] : users) {
    const Constant& weights = *calls[0]->input(1).constant();
    const Constant wide = weights.converted(DType::Float32);
    if (std::ssize(calls) * weights.byteCount() <= wide.byteCount()) continue;
    Term* blob = program.addConstant(wide);
    for (Call* call : calls) {
      call->inputs[1] = blob;
      std::erase_if(call->attributes, [](const Attribute& each) { return each.name == "constantB"; });
    }
  }
}

void addSources(Program& program) {
  Block& block = program.blocks[0];
  std::map<ConstantKey, Term*> blobs;
  const std::vector<Call*> calls = std::exchange(block.calls, {});
  for (Term* input : block.inputs) block.calls.push_back(addSource(program, "Input", input, {}));
  for (Call* call : calls) {
    for (Term*& input : call->inputs) {
      if (!input->constant() || storageOf(*input) != Storage::Blob) continue;
      Term*& blob = blobs[keyOf(*input)];
      if (!blob) {
        blob = program.addTerm(input->type);
        blob->name = input->name;
        Term* array = program.addConstant(*input->constant(), {{"storage", Storage::Bare}});
        block.calls.push_back(addSource(program, "MemoryData", blob, {array}));
      }
      input = blob;
    }
    block.calls.push_back(call);
  }
}

// Each spelling asks for its own operands, so several may have asked for the same Mat.
void shareReshapes(Program& program) {
  std::vector<Terms> reshapes(program.termCount());
  for (Call*& call : program.blocks[0].calls) {
    for (Term*& input : call->inputs)
      if (input->substitute) input = input->substitute;
    if (call->op != "Reshape") continue;
    Terms& known = reshapes[call->input().id];
    const auto same = std::ranges::find(known, matOf(&call->output()), matOf);
    if (same == known.end())
      known.push_back(&call->output());
    else
      std::exchange(call, nullptr)->output().substitute = *same;
  }
  std::erase(program.blocks[0].calls, nullptr);
}

// A layer that serves only an output takes the place of that output's Split.
void nameOutputsDirectly(Program& program) {
  const std::vector<size_t> readers = countReaders(program);
  std::vector<Call*>& calls = program.blocks[0].calls;
  for (Term* output : program.blocks[0].outputs) {
    if (!output->isMadeBy("Split")) continue;
    const Term& result = output->maker->input();
    if (readers[result.id] > 1 || result.isMadeBy("Input") || result.maker->outputs.size() > 1) continue;
    Call* maker = std::exchange(*std::ranges::find(calls, result.maker), nullptr);
    *std::ranges::find(calls, output->maker) = maker;
    maker->outputs = {output};
    output->maker = maker;
  }
  std::erase(calls, nullptr);
}

bool handlesIntegers(const Call& call) {
  const auto isWhole = [](const Value* value) { return isInteger(value->dtype()) && byteSize(value->dtype()) > 1; };
  if (call.anyTerm([](const Term& term) { return term.dtype() == DType::Int32; })) return true;
  return call.node && std::ranges::any_of(joined(call.node->inputs(), call.node->outputs()),
                                          [&](const Value* value) { return isWhole(value) && !value->isQuantized(); });
}

void addSplits(Program& program) {
  Block& block = program.blocks[0];
  struct Reader {
    Call* call;
    size_t slot;
  };
  std::vector<std::vector<Reader>> readers(program.termCount());
  for (Call* call : block.calls)
    for (size_t slot = 0; slot < call->inputs.size(); ++slot) readers[call->input(slot).id].push_back({call, slot});

  for (Call* call : std::exchange(block.calls, {})) {
    if (handlesIntegers(*call) && call->op != "Input") call->attributes.push_back(keepsFloat32);
    block.calls.push_back(call);
    for (Term* blob : call->outputs) {
      const std::vector<Reader>& all = readers[blob->id];
      if (all.size() == 1 || (all.empty() && std::ranges::contains(block.outputs, blob))) continue;
      Call* split = block.calls.emplace_back(
          program.addCall(all.empty() ? "Noop" : "Split", {blob}, Types(all.size(), blob->type)));
      if (std::ranges::any_of(all, [](const Reader& reader) { return handlesIntegers(*reader.call); }))
        split->attributes.push_back(keepsFloat32);
      for (size_t i = 0; i < all.size(); ++i) all[i].call->inputs[all[i].slot] = split->outputs[i];
    }
  }
}

}  // namespace

std::vector<size_t> countReaders(const Program& program) {
  std::vector<size_t> readers(program.termCount());
  for (const Call* call : program.blocks[0].calls)
    for (const Term* input : call->inputs) ++readers[input->id];
  return readers;
}

void wire(Program& program) {
  shareWeights(program);
  addSources(program);
  shareReshapes(program);
  nameOutputsDirectly(program);
  addSplits(program);
}

}  // namespace ferry::ncnn
