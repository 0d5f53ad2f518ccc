#include "formats/kit/judge.h"

#include <algorithm>

#include "base/words.h"
#include "ir/symbols.h"

namespace ferry::kit {
namespace {

bool isEnd(std::string_view op) { return hasWord("input output argument result", op); }

DType nearestAmong(TypeSet offered, DType dtype) {
  const bool isWide = byteSize(dtype) > 4 || dtype == DType::UInt32;
  if (isFloat(dtype)) return DType::Float32;
  if (isWide && (offered & i64)) return DType::Int64;
  return offered & i32 ? DType::Int32 : DType::Float32;
}

Verdict checkRanks(const Kernel& kernel, const Call& call, const Term& subject, std::string_view runtime) {
  const auto exceeds = [&](const Term* term) { return term && term->type.isRanked() && term->rank() > kernel.maxRank; };
  const bool isTooLow = kernel.minRank > 0 && subject.type.isRanked() && subject.rank() < kernel.minRank;
  if (!isTooLow && std::ranges::none_of(call.inputs, exceeds) && std::ranges::none_of(call.outputs, exceeds))
    return std::nullopt;
  return Refusal{.limit = Limit::Rank,
                 .reason = text(runtime, "'s ", call.op, " takes ", kernel.minRank, " to ", kernel.maxRank, " axes"),
                 .minRank = kernel.minRank,
                 .maxRank = kernel.maxRank};
}

// How to fix the sizes of the model's input that the call stands for.
Message sizesToGive(const Call& call) {
  WayOut dims = option("dims");
  for (const Dim& symbol : symbolsOf({call.input().type})) dims.values.push_back(symbol.name());
  return dims.values.empty() ? message("; give ", option("inputShapes"))
                             : message("; give ", dims, " or ", option("inputShapes"));
}

Refusal refusalFor(const Quirk& quirk, const Call& call, std::string_view runtime) {
  const Answer& answer = quirk.answer;
  Message reason = isEnd(call.op)
                       ? text("the ", call.op, " ", call.name, " is ", call.input().type, ", and ", runtime, " ")
                       : text(runtime, "'s ", call.op, " ");
  reason.words += quirk.fault;
  if (call.op == "input" && answer.limit == Limit::DynamicShape) append(reason, sizesToGive(call));
  return {answer.limit.value_or(Limit::Op), reason, answer.substitute, answer.minRank, answer.maxRank};
}

}  // namespace

const std::vector<Judge::Entry>& Judge::entriesFor(std::string_view op) const {
  if (const auto known = entries_.find(op); known != entries_.end()) return known->second;
  std::vector<Entry>& entries = entries_[std::string(op)];
  for (const Runtime* runtime : runtimes_) {
    Entry& entry = entries.emplace_back(runtime, !runtime->kernels.empty() && !isEnd(op));
    for (const Kernel& row : runtime->allKernels()) {
      if (!hasWord(row.ops, op)) continue;
      if (!entry.kernel) entry.kernel = row;
      if (row.since <= version_) entry.kernel->types |= row.types;
    }
    if (entry.kernel && entry.kernel->maxRank == 0) entry.kernel->maxRank = runtime->maxRank;
    for (const Quirk* quirk : runtime->allQuirks())
      if (quirk->since <= version_ && (hasWord(quirk->ops, op) || (hasWord(quirk->ops, "*") && !isEnd(op))))
        entry.quirks.push_back(quirk);
  }
  return entries;
}

const Quirk* Judge::curableQuirkOf(const Call& call) const {
  for (const Entry& entry : entriesFor(call.op))
    for (const Quirk* quirk : entry.quirks)
      if (quirk->answer.cure && !std::ranges::contains(call.cured, quirk) && (!quirk->applies || quirk->applies(call)))
        return quirk;
  return nullptr;
}

const Term* Judge::subjectOf(const Call& call) const {
  if (call.inputs.empty()) return call.outputs.empty() ? nullptr : &call.output();
  const std::optional<Kernel>& kernel = entriesFor(call.op)[0].kernel;
  return call.inputs[std::min(kernel ? kernel->subject : 0, call.inputs.size() - 1)];
}

Verdict Judge::checkKernel(const Entry& entry, const Call& call) const {
  const std::string_view runtime = entry.runtime->name;
  if (call.isKept && entry.runtime->takesKept && entry.runtime->takesKept(call.op)) return std::nullopt;
  if (!entry.kernel) return Refusal{Limit::Op, text(runtime, " has no ", call.op)};
  const Kernel& kernel = *entry.kernel;
  if (version_ < kernel.since)
    return Refusal{Limit::Op, message("in this form it needs ", option("opset", text(kernel.since)), " or more")};
  if (version_ > kernel.until)
    return Refusal{Limit::Op, message(runtime, " runs ", call.op, " only up to ", option("opset", text(kernel.until)))};

  const Term* subject = subjectOf(call);
  if (call.isKept || !subject) return std::nullopt;
  if (kernel.types & typeSetOf(subject->element())) return checkRanks(kernel, call, *subject, runtime);
  const std::string lack = text(runtime, " has no ", call.op, " for ");
  if (subject->isQuantized()) {
    Refusal refusal{Limit::Quantization, text(lack, "quantized ", subject->dtype())};
    if ((kernel.types & (q8 | qu8)) == qu8) refusal.substitute = DType::UInt8;
    return refusal;
  }
  return Refusal{Limit::ElementType, text(lack, subject->dtype()), nearestAmong(kernel.types, subject->dtype())};
}

Verdict Judge::verdictOn(const Call& call, bool isFinal) const {
  for (const Entry& entry : entriesFor(call.op)) {
    const Runtime& runtime = *entry.runtime;
    Verdict verdict = entry.needsKernel ? checkKernel(entry, call) : std::nullopt;
    for (const Quirk* quirk : entry.quirks) {
      if (verdict || call.isKept) break;
      const bool counts = !quirk->answer.cure && (isFinal || quirk->answer.limit);
      if (counts && (!quirk->applies || quirk->applies(call))) verdict = refusalFor(*quirk, call, runtime.name);
    }
    if (!verdict) continue;
    verdict->severity = runtime.severity;
    append(verdict->reason, runtime.wayOut());
    return verdict;
  }
  return std::nullopt;
}

}  // namespace ferry::kit
