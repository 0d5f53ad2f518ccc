#include "api/dialogue.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.h"
#include "eval/interpreter.h"
#include "formats/chat/interface.h"
#include "ir/noise.h"

namespace ferry {
namespace {

namespace fixed = chat::fixed;
namespace growing = chat::growing;

// Null if it has none of that name.
const Value* endNamed(std::string_view name, const std::vector<std::string>& names, const Values& ends) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? nullptr : ends[found - names.begin()];
}

const Value* inputOf(const Signature& signature, std::string_view name) {
  return endNamed(name, signature.inputNames, signature.graph->inputs());
}

const Value* outputOf(const Signature& signature, std::string_view name) {
  return endNamed(name, signature.outputNames, signature.graph->outputs());
}

bool hasRank(const Value* value, int64_t rank) { return value && value->type().isRanked() && value->rank() == rank; }

// The output that an input takes at the next run. Empty for an input that is no cache.
std::string successorOf(const std::string& input) {
  if (input.starts_with(growing::past)) return text(growing::present, input.substr(growing::past.size()));
  return input.starts_with(fixed::cache) ? input : "";
}

bool hasCacheBeside(const Signature& signature, const std::map<std::string_view, int64_t>& ranks) {
  bool hasCache = false;
  for (const auto& [name, input] : std::views::zip(signature.inputNames, signature.graph->inputs())) {
    const bool isCache = hasRank(input, 4) && input->dim(1).isStatic() && input->dim(3).isStatic() &&
                         input->dim(2).isStatic() == name.starts_with(fixed::cache) && !successorOf(name).empty() &&
                         outputOf(signature, successorOf(name));
    if (!isCache && !(ranks.contains(name) && hasRank(input, ranks.at(name)))) return false;
    hasCache |= isCache;
  }
  return hasCache;
}

bool isFixed(const Signature& signature) {
  const auto isStatic = [](const Value* input) { return input->type().isStatic(); };
  return inputOf(signature, fixed::tokens) && inputOf(signature, fixed::mask) &&
         hasCacheBeside(signature, {{fixed::tokens, 2}, {fixed::positions, 1}, {fixed::mask, 4}}) &&
         std::ranges::all_of(signature.graph->inputs(), isStatic);
}

bool isGrowing(const Signature& signature) {
  const Value* tokens = inputOf(signature, growing::tokens);
  const Value* mask = inputOf(signature, growing::mask);
  return tokens && hasCacheBeside(signature, {{growing::tokens, 2}, {growing::mask, 2}, {growing::positions, 2}}) &&
         tokens->dim(1).valueOr(1) == 1 && !(mask && mask->dim(1).isStatic());
}

const Value* tokensOf(const Signature& signature) {
  return inputOf(signature, isFixed(signature) ? fixed::tokens : growing::tokens);
}

// Null if there is none.
const Signature* decoderOf(const Model& model) {
  const auto found = std::ranges::find_if(model.signatures, [](const Signature& signature) {
    const Value* logits = outputOf(signature, chat::logits);
    return (isFixed(signature) || isGrowing(signature)) && tokensOf(signature)->dim(1).valueOr(1) == 1 &&
           hasRank(logits, 3);
  });
  return found == model.signatures.end() ? nullptr : &*found;
}

int64_t contextOf(const Signature& signature) {
  return isFixed(signature) ? inputOf(signature, fixed::mask)->dim(3).value() : INT32_MAX;
}

class Session {
 public:
  explicit Session(int64_t batch) : batch_(batch) {}

  // In as many runs as the signature needs. Gives the logits of the last run, if it has any.
  Tensor feed(const Signature& signature, const Ints& tokens) {
    const int64_t count = std::ssize(tokens);
    const int64_t length = tokensOf(signature)->dim(1).valueOr(count);
    Tensor logits;
    for (int64_t begin = 0; begin < count; begin += length)
      logits = runOnce(signature, {tokens.begin() + begin, tokens.begin() + std::min(begin + length, count)}, length);
    return logits;
  }

 private:
  Tensor runOnce(const Signature& signature, const Ints& tokens, int64_t length) {
    std::vector<Tensor> inputs;
    for (const auto& [name, input] : std::views::zip(signature.inputNames, signature.graph->inputs())) {
      if (!successorOf(name).empty())
        inputs.push_back(takeCache(successorOf(name), input->type()));
      else if (name == fixed::mask)
        inputs.push_back(causalMask(input->type(), std::ssize(tokens)));
      else if (name == growing::mask)
        inputs.push_back(Tensor::ofInts(input->dtype(), {batch_, position_ + length}, {1}));
      else if (input == tokensOf(signature))
        inputs.push_back(paddedRows(input->type(), tokens, length));
      else
        inputs.push_back(paddedRows(input->type(), sequence(position_, position_ + std::ssize(tokens)), length));
    }
    position_ += std::ssize(tokens);
    std::vector<Tensor> outputs = run(*signature.graph, std::move(inputs));
    for (auto&& [name, output] : std::views::zip(signature.outputNames, outputs)) results_[name] = std::move(output);
    return results_[std::string(chat::logits)];
  }

  // The session lets go of it, so that the run can free each layer's old cache.
  Tensor takeCache(const std::string& name, const Type& type) {
    if (const auto kept = results_.extract(name)) return kept.mapped().converted(type.element);
    return Tensor::zeros(type.element, {batch_, type.dim(1).value(), type.dim(2).valueOr(0), type.dim(3).value()});
  }

  Tensor paddedRows(const Type& type, Ints row, int64_t length) const {
    row.resize(length);
    if (type.rank() == 1) return Tensor::ofInts(type.element, {length}, row);
    Ints rows;
    for (int64_t entry = 0; entry < batch_; ++entry) rows = joined(rows, row);
    return Tensor::ofInts(type.element, {batch_, length}, rows);
  }

  // The rows of padding see nothing.
  Tensor causalMask(const Type& type, int64_t count) const {
    const bool isFlags = type.dtype() == DType::Bool;
    const int64_t context = type.dim(3).value();
    std::vector<double> mask(elementCount(type.shape()).value(), isFlags ? 0 : fixed::masked);
    for (int64_t index = 0; index < std::ssize(mask); ++index)
      if (index / context < count && index % context <= position_ + (index / context)) mask[index] = isFlags ? 1 : 0;
    return Tensor::ofReals(type.element, fixedSizes(type.shape()), mask);
  }

  int64_t batch_;
  int64_t position_ = 0;
  std::map<std::string, Tensor> results_;  // of the last run
};

// The shortest that takes several tokens, since the padding costs time; else the decoder.
const Signature& prefillOf(const Model& model) {
  const auto lengthOf = [](const Signature& signature) { return tokensOf(signature)->dim(1).value(); };
  const Signature* best = nullptr;
  for (const Signature& signature : model.signatures)
    if (signature.key.starts_with(fixed::prefill) && isFixed(signature) &&
        (!best || lengthOf(signature) < lengthOf(*best)))
      best = &signature;
  return best ? *best : *decoderOf(model);
}

}  // namespace

bool holdsDialogue(const Model& model) {
  constexpr int64_t shortestContext = 4;
  return decoderOf(model) && contextOf(*decoderOf(model)) >= shortestContext;
}

// A phrase of random tokens, over and over. A trained model soon predicts it, and needs its cache for that, whereas
// after mere noise the top token would be a toss-up.
Dialogue dialogueFor(const Model& first, const Model& second) {
  constexpr int64_t phraseLength = 8;
  constexpr int64_t surelyKnownTokens = 256;
  Dialogue dialogue;
  int64_t promptLength = 3 * phraseLength;
  int64_t vocabulary = INT32_MAX;
  for (const Signature* decoder : {decoderOf(first), decoderOf(second)}) {
    promptLength = std::min(promptLength, contextOf(*decoder) / 2);
    vocabulary = std::min(vocabulary, outputOf(*decoder, chat::logits)->dim(2).valueOr(surelyKnownTokens));
    dialogue.batch = tokensOf(*decoder)->dim(0).valueOr(dialogue.batch);
  }
  // The special tokens are mostly at the ends of the vocabulary.
  const auto size = static_cast<double>(vocabulary);
  const Ints phrase = noise(DType::Int32, {phraseLength}, size / 16, size / 2, 0).ints();
  for (int64_t index = 0; index < promptLength + std::min(phraseLength, promptLength); ++index)
    (index < promptLength ? dialogue.prompt : dialogue.steps).push_back(phrase[index % phraseLength]);
  return dialogue;
}

Tensor logitsIn(const Model& model, const Dialogue& dialogue) {
  Session session(dialogue.batch);
  session.feed(prefillOf(model), dialogue.prompt);
  std::vector<double> rows;
  for (const int64_t token : dialogue.steps) rows = joined(rows, session.feed(*decoderOf(model), {token}).reals());
  const int64_t count = std::ssize(dialogue.steps) * dialogue.batch;
  return Tensor::ofReals(DType::Float32, {count, std::ssize(rows) / std::max<int64_t>(count, 1)}, rows);
}

}  // namespace ferry
