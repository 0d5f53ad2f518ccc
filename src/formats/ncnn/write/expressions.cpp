#include "formats/ncnn/write/expressions.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/ncnn/write/mats.h"
#include "rewrite/analysis/emptiness.h"

namespace ferry::ncnn {
namespace {

constexpr size_t longestExpression = 240;
constexpr size_t mostInputs = 10;

bool isNeverNegative(const Dim& dim) {
  return dim.substituted([](const Dim& symbol) { return symbol + 1; }).lowerBound() >= 0;
}

class Expressions {
 public:
  explicit Expressions(Program& program) : program_(program), block_(program.blocks[0]) {}

  void write() {
    for (Term* input : block_.inputs) notice(input);
    for (Call* call : std::exchange(block_.calls, {})) {
      call_ = call;
      const Terms operands = call->inputs;
      std::erase_if(call->inputs, [](const Term* term) { return term->holdsSizes; });
      for (const Term* list : operands)
        if (list->holdsSizes) call->attributes.emplace_back(list->attributes[0].name, listOf(list->shape()));
      block_.calls.push_back(call);
      for (Term* output : call->outputs) notice(output);
    }
  }

 private:
  // A blob without a batch is the better source, and an earlier one is more likely to be alive anyway.
  void notice(Term* blob) {
    for (const Dim& size : blob->shape()) {
      if (size.isStatic()) continue;
      Term*& source = sources_[size];
      if (!source && vanishesNowAndThen(size))
        unsupported("one of its tensors has no elements at some sizes, and a Mat needs one; ", option("inputShapes"),
                    " may settle that");
      if (!source || (matOf(source).hasBatch && !matOf(blob).hasBatch)) source = blob;
    }
  }

  // A layer runs once for each item of any input that has a batch, so the sizes of such a blob come from a copy.
  Term* withoutBatch(Term* blob, const Dim& size) {
    const Shape& shape = blob->shape();
    Call* copy = program_.addCall("Reshape", {blob}, Types(1));
    setMat(copy->outputs[0], {{size, floorDiv(elementCount(shape), size)}});
    copy->attributes = {{"shape_expr", text("-1,0", axisOf(blob, size))}, {"input_batch_axis", 0}};
    block_.calls.push_back(copy);
    return copy->outputs[0];
  }

  static std::string_view axisOf(const Term* blob, const Dim& size) {
    const Shape item = matOf(blob).item();
    const auto found = std::ranges::find(item, size);
    return found == item.end() ? "n" : axisNames(std::ssize(item))[found - item.begin()];
  }

  std::optional<std::string> readFromInputs(const Dim& size) const {
    for (size_t slot = 0; slot < call_->inputs.size(); ++slot) {
      const Term* blob = call_->inputs[slot];
      if (std::ranges::contains(isBatchReshape(*call_) ? blob->shape() : matOf(blob).item(), size))
        return text(slot, axisOf(blob, size));
    }
    return std::nullopt;
  }

  std::string of(const Dim& size) {
    if (size.isStatic()) return text(std::clamp<int64_t>(size.value(), -INT32_MAX, INT32_MAX));
    if (std::optional<std::string> read = readFromInputs(size)) return *read;
    if (const auto known = sources_.find(size); known != sources_.end()) {
      if (matOf(known->second).hasBatch) known->second = withoutBatch(known->second, size);
      call_->inputs.push_back(known->second);
      return readFromInputs(size).value();
    }
    const Shape& operands = size.operands();
    const auto chain = [&](std::string_view function) {
      std::string result = of(operands[0]);
      for (const Dim& next : std::span(operands).subspan(1)) result = text(function, "(", result, ",", of(next), ")");
      return result;
    };
    switch (size.form()) {
      case Dim::Form::Sum: return chain("+");
      case Dim::Form::Product: return chain("*");
      case Dim::Form::Min: return chain("min");
      case Dim::Form::Max:
      case Dim::Form::Broadcast: return chain("max");
      case Dim::Form::Less: return text("min(max(", of(operands[1] - operands[0]), ",0),1)");
      case Dim::Form::FloorDiv:
        // `//` truncates, and fails on the zeros with which the loader tries each expression.
        return isNeverNegative(operands[0]) && operands[1].valueOr(0) > 0 ? chain("//")
                                                                          : text("floor(", chain("/"), ")");
      default: unsupported("one of its sizes depends on the data, and ncnn's follow only from other sizes");
    }
  }

  std::string listOf(const Shape& sizes) {
    bool mayInfer = call_->op == "Reshape";
    std::string list;
    for (const Dim& size : sizes) {
      const bool isInferred = !size.isStatic() && !readFromInputs(size) && std::exchange(mayInfer, false);
      list += text(list.empty() ? "" : ",", isInferred ? "-1" : of(size));
    }
    if (list.size() > longestExpression || call_->inputs.size() > mostInputs)
      unsupported("one of its sizes has too long a formula for ncnn; ", option("inputShapes"), " may fix it");
    return list;
  }

  Program& program_;
  Block& block_;
  Call* call_ = nullptr;
  std::map<Dim, Term*, Dim::Before> sources_;
};

}  // namespace

void writeExpressions(Program& program) { Expressions(program).write(); }

}  // namespace ferry::ncnn
