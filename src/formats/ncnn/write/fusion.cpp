#include "formats/ncnn/write/fusion.h"

#include <algorithm>

#include "formats/ncnn/write/mats.h"
#include "formats/ncnn/write/wiring.h"

namespace ferry::ncnn {
namespace {

// Nothing for a layer that is no activation. The others have just the parameters that the fused form has.
std::optional<Activation> activationOf(const Call& call) {
  if (call.op == "ReLU") return call.attributes.empty() ? Activation::Relu : Activation::LeakyRelu;
  if (call.op == "Clip") return Activation::Clip;
  if (call.op == "Sigmoid") return Activation::Sigmoid;
  if (call.op == "Mish") return Activation::Mish;
  return call.op == "HardSwish" ? std::optional(Activation::HardSwish) : std::nullopt;
}

bool fuseActivation(Call& first, const Call& second) {
  const std::optional<Activation> activation = activationOf(second);
  if (!activation || !keyOf(first.op, "activation_type") || first.integer("activation_type") != 0) return false;
  std::vector<double> parameters;
  for (const Attribute& attribute : second.attributes) parameters.push_back(std::get<double>(attribute.content));
  first.attributes.emplace_back("activation_type", *activation);
  if (!parameters.empty()) first.attributes.emplace_back("activation_params", parameters);
  return true;
}

bool isInt8Convolution(const Call& call) {
  return call.op.starts_with("Convolution") && call.integer("int8_scale_term") != 0;
}

// The first layer rounds its result to the scale that the second would, which is the last of that one's arrays.
void keepInt8Between(Call& first, const Call& second) {
  if (!isInt8Convolution(first) || !isInt8Convolution(second)) return;
  first.inputs.push_back(second.inputs.back());
  std::ranges::find(first.attributes, "int8_scale_term", &Attribute::name)->content = requantizes + 1;
}

}  // namespace

void fuseLayers(Program& program) {
  const std::vector<size_t> readers = countReaders(program);
  std::vector<Call*> makers(program.termCount());
  for (Call*& call : program.blocks[0].calls) {
    Call* maker = call->inputs.empty() || readers[call->input().id] > 1 ? nullptr : makers[call->input().id];
    if (maker) keepInt8Between(*maker, *call);
    if (maker && fuseActivation(*maker, *call)) {
      maker->outputs = std::exchange(call, nullptr)->outputs;
      maker->output().maker = maker;
    }
    Call* current = call ? call : maker;
    for (const Term* output : current->outputs) makers[output->id] = current;
  }
  std::erase(program.blocks[0].calls, nullptr);
}

}  // namespace ferry::ncnn
