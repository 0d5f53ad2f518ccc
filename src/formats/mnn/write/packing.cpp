#include "formats/mnn/write/packing.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/words.h"
#include "formats/mnn/write/int8.h"

namespace ferry::mnn {
namespace {

constexpr std::string_view imageKernels =
    "Convolution ConvolutionDepthwise Deconvolution DeconvolutionDepthwise ConvInt8 DepthwiseConvInt8 Pooling Interp "
    "GridSample PReLU";
constexpr std::string_view int8Conversions = "FloatToInt8 Int8ToFloat";
constexpr std::string_view unaryFunctions =
    "ABS NEG SQUARE SQRT RSQRT EXP TANH ERF SIGMOID SILU HARDSWISH BNLL GELU_STANDARD ReLU ReLU6";
constexpr std::string_view binaryFunctions = "ADD SUB MUL REALDIV MINIMUM MAXIMUM SquaredDifference";

bool isImage(const Term& term) {
  return term.type.isRanked() && term.rank() == 4 && (term.element() == DType::Float32 || isCoded(term.element()));
}

bool holdsOneNumber(const Term& term) { return term.constant() && term.constant()->count() == 1; }

// The slot of a constant with a number for each channel of the other operand, if the call has one.
std::optional<size_t> slotOfChannelConstant(const Call& call) {
  if (!hasWord("ADD MUL", call.op) || call.integer("activation") != 0) return std::nullopt;
  for (const size_t slot : {0, 1}) {
    const Term& constant = call.input(slot);
    const Term& other = call.input(1 - slot);
    if (constant.constant() && constant.attributes.empty() && other.type == call.output().type &&
        padded(constant.shape(), 4) == Shape{1, other.shape()[1], 1, 1})
      return slot;
  }
  return std::nullopt;
}

// The call of that op whose result this float is, but for its shape.
const Call* makerBeforeReshapes(const Term* term, std::string_view op) {
  while (term->isMadeBy("Reshape") || term->isMadeBy("Identity")) term = &term->maker->input();
  return term->isMadeBy(op) && term->element() == DType::Float32 ? term->maker : nullptr;
}

// The runtime merges a run of Transposes first, into one of which nothing is known here.
bool mayMergeWronglyWithUnpacking(const Call& call) {
  if (call.op != "Transpose") return false;
  if (const Call* earlier = makerBeforeReshapes(call.inputs[0], "Transpose"))
    return makerBeforeReshapes(earlier->inputs[0], "ConvertTensor") != nullptr;
  const Call* unpacking = makerBeforeReshapes(call.inputs[0], "ConvertTensor");
  return unpacking &&
         mayPassForChannelsLast(unpacking->input().shape(), call.input().shape(), call.input(1).constant()->ints());
}

bool mayMergeWronglyWithPacking(const Term& plain) {
  const Call* transpose = makerBeforeReshapes(&plain, "Transpose");
  if (transpose && makerBeforeReshapes(transpose->inputs[0], "Transpose")) return true;
  return transpose && mayPassForChannelsLast(plain.shape(), transpose->output().shape(),
                                             inverse(transpose->input(1).constant()->ints()));
}

class Packer {
 public:
  Packer(Program& program, Block& block) : program_(program), block_(block) {}

  void run() {
    for (Call* call : std::exchange(block_.calls, {})) {
      for (Block& nested : call->blocks) Packer(program_, nested).run();
      place(*call);
    }
  }

 private:
  bool isPacked(const Term* term) const { return packed_.contains(term); }

  // How many of its first operands the call takes packed. Its result is packed if any is.
  size_t packedOperandsOf(const Call& call) const {
    if (call.outputs.size() != 1 || !isImage(call.output())) return 0;
    if (hasWord(imageKernels, call.op) || hasWord(int8Conversions, call.op)) return 1;
    if (hasWord(unaryFunctions, call.op) || hasWord("Padding SliceTf StridedSlice", call.op))
      return isPacked(call.inputs[0]) ? 1 : 0;
    if (!hasWord(binaryFunctions, call.op) && call.op != "Concat") return 0;
    const auto fits = [&](const Term* term) {
      return isImage(*term) || (call.op != "Concat" && holdsOneNumber(*term) && term->rank() < 4);
    };
    const bool keeps = std::ranges::any_of(call.inputs, [&](const Term* term) { return isPacked(term); });
    return keeps && std::ranges::all_of(call.inputs, fits) ? call.inputs.size() : 0;
  }

  void place(Call& call) {
    const size_t count = becomesScale(call) ? 1 : packedOperandsOf(call);
    for (size_t slot = 0; slot < call.inputs.size() && call.op != "Shape"; ++slot) {
      Term*& input = call.inputs[slot];
      if (isPacked(input) != (slot < count && input->rank() == 4)) input = otherForm(input, call);
    }
    if (mayMergeWronglyWithUnpacking(call)) call.inputs[0] = recomputed(call.inputs[0], call);
    block_.calls.push_back(&call);
    if (count == 0) return;
    Term* result = call.outputs[0];
    if (std::ranges::contains(block_.outputs, result)) {
      // The block's own term stays plain, since it has the output's name.
      Term* inner = call.outputs[0] = program_.addTerm(result->type);
      inner->maker = &call;
      convert(inner, result, fb::Format::NCHW, call);
      result = inner;
    }
    packed_.insert(result);
  }

  // BinaryOp would first broadcast a constant for each channel to the size of the packed image.
  bool becomesScale(Call& call) {
    const std::optional<size_t> slot = isImage(call.output()) ? slotOfChannelConstant(call) : std::nullopt;
    if (!slot || !isPacked(call.inputs[1 - *slot])) return false;
    const Constant& given = *call.input(*slot).constant();
    const bool multiplies = call.op == "MUL";
    const Constant neutral =
        Constant::splat(Tensor::ofReals(DType::Float32, {}, {multiplies ? 0.0 : 1.0}), {given.count()});
    call.inputs = {call.inputs[1 - *slot], embed(multiplies ? given : neutral), embed(multiplies ? neutral : given)};
    call.op = "Scale";
    call.attributes.clear();
    return true;
  }

  Term* embed(const Constant& weights) { return program_.addConstant(weights, embeddedMark()); }

  // A copy that the runtime does not merge with others.
  Term* recomputed(Term* term, const Call& user) {
    Term* one = program_.addConstant(Tensor::ofReals(DType::Float32, {}, {1}));
    Call* call = block_.calls.emplace_back(program_.addCall("MUL", {term, one}, {term->type}));
    call->node = user.node;
    return call->outputs[0];
  }

  Term* otherForm(Term* term, const Call& user) {
    if (const auto known = otherForms_.find(term); known != otherForms_.end()) return known->second;
    if (!isPacked(term) && mayMergeWronglyWithPacking(*term))
      return otherForms_[term] = otherForm(recomputed(term, user), user);
    Term* other = program_.addTerm(term->type);
    convert(term, other, isPacked(term) ? fb::Format::NCHW : fb::Format::NC4HW4, user);
    if (!isPacked(term)) packed_.insert(other);
    return other;
  }

  void convert(Term* from, Term* to, fb::Format format, const Call& cause) {
    const fb::Format source = format == fb::Format::NCHW ? fb::Format::NC4HW4 : fb::Format::NCHW;
    Call* call =
        block_.calls.emplace_back(program_.addCall("ConvertTensor", {from}, {}, {{"from", source}, {"to", format}}));
    call->node = cause.node;
    call->outputs = {to};
    to->maker = call;
    otherForms_[from] = to;
    otherForms_[to] = from;
  }

  Program& program_;
  Block& block_;
  std::set<const Term*> packed_;
  std::map<const Term*, Term*> otherForms_;
};

}  // namespace

bool mayPassForChannelsLast(const Shape& image, const Shape& shape, const Ints& permutation) {
  const int64_t rank = std::ssize(shape);
  const Dim area = elementCount(part(image, 2, 4));
  if (rank < 2 || permutation.back() == rank - 1 || area == 1) return false;
  if (shape[1] == image[1] && permutation == joined(joined(Ints{0}, sequence(2, rank)), Ints{1})) return false;
  return std::ranges::any_of(sequence(1, rank), [&](int64_t first) {
    const Dim trailing = elementCount(part(shape, first, rank));
    return !provablyDifferent(trailing, image[1]) || (image[0] != 1 && !provablyDifferent(trailing, area));
  });
}

bool isPackedElementwise(std::string_view op) {
  return hasWord(unaryFunctions, op) || hasWord(binaryFunctions, op) || hasWord(int8Conversions, op);
}

void packChannels(Program& program) {
  for (Block& block : program.blocks) Packer(program, block).run();
}

}  // namespace ferry::mnn
