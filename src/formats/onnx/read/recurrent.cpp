// LSTM, GRU and RNN.
#include "ops/recurrent.h"

#include <algorithm>
#include <cctype>

#include "formats/onnx/read/reading.h"
#include "formats/onnx/recurrent_functions.h"

namespace ferry::onnx {
namespace {

bool isSameLetter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

// The lists of alphas and betas have entries only for the functions that take them.
void setActivations(const Reading& n, Recurrent& op) {
  const std::vector<double> alphas = n.reals("activation_alpha");
  const std::vector<double> betas = n.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<std::string> names = n.strings("activations");
  // The default of an RNN has two entries, and exporters copy it for one direction too.
  if (op.kind == Recurrent::Rnn && std::ssize(names) > op.directionCount()) names.resize(op.directionCount());
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(recurrentFunctions, [&](const RecurrentFunction& function) {
      return std::ranges::equal(function.name, name, isSameLetter);
    });
    if (found == recurrentFunctions.end()) unsupported("we do not know the activation ", name);
    op.functions.push_back(found - recurrentFunctions.begin());
    op.alphas.push_back(found->parameters > 0 && alpha != alphas.end() ? *alpha++ : found->alpha);
    op.betas.push_back(found->parameters > 1 && beta != betas.end() ? *beta++ : found->beta);
  }
}

Values recurrent(const Reading& n) {
  n.keep(Keep::Never);
  Recurrent op{.kind = n.variant<Recurrent::Kind>(),
               .direction = n.choice<Recurrent::Direction>("direction", {"forward", "reverse", "bidirectional"}),
               .clip = n.real("clip", Clamp::unbounded),
               .couplesGates = n.flag("input_forget"),
               .linearBeforeReset = n.flag("linear_before_reset")};
  setActivations(n, op);

  const bool isBatchFirst = n.flag("layout");
  const auto given = [&](size_t index) { return n.hasData(index) ? n.optional(index) : nullptr; };
  const auto swapped = [&](Value* x) -> Value* { return x && isBatchFirst ? Expr(n.b, x).transpose({1, 0, 2}) : x; };
  Values results =
      op.addTo(n.b, {swapped(n[0]), n[1], n[2], given(3), given(4), swapped(given(5)), swapped(given(6)), given(7)});
  if (isBatchFirst) results[0] = Expr(n.b, results[0]).transpose({2, 0, 1, 3});
  std::transform(results.begin() + 1, results.end(), results.begin() + 1, swapped);
  return results;
}

}  // namespace

Respellings recurrentRespellings() {
  static const Respelling rows[] = {
      {"GRU", recurrent, Recurrent::Gru},
      {"LSTM", recurrent, Recurrent::Lstm},
      {"RNN", recurrent, Recurrent::Rnn},

  };
  return rows;
}

}  // namespace ferry::onnx
