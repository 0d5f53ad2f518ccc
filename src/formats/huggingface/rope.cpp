#include "formats/huggingface/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/ints.h"

namespace ferry::huggingface {
namespace {

constexpr double turn = 2 * std::numbers::pi;

// Rounded at each step as PyTorch rounds, since a position multiplies the last bit by thousands.
std::vector<double> plainFrequencies(double theta, int64_t features) {
  std::vector<double> frequencies;
  for (int64_t first = 0; first < features; first += 2) {
    const double exponent = static_cast<float>(first) / static_cast<float>(features);
    frequencies.push_back(1 / static_cast<float>(std::pow(theta, exponent)));
  }
  return frequencies;
}

// From the frequency divided by `factor`, where `kept` is 0 or less, to the frequency itself at 1.
double blended(double frequency, double factor, double kept) {
  return std::lerp(frequency / factor, frequency, std::clamp(kept, 0.0, 1.0));
}

void scaleAsLlama3(Rope& rope, Settings& given, double original) {
  const double factor = given.positive("factor");
  const double low = given.positive("low_freq_factor");
  const double high = given.positive("high_freq_factor");
  if (high < low) invalid("config.json has a high_freq_factor below its low_freq_factor");
  for (double& frequency : rope.frequencies) {
    const double turns = original * frequency / turn;
    frequency = blended(frequency, factor, turns >= high ? 1 : (turns - low) / (high - low));
  }
}

void scaleAsYarn(Rope& rope, Settings& given, double theta, double original, double stretch) {
  const double factor = given.positive("factor", stretch);
  const auto amplitude = [&](double weight) { return factor <= 1 ? 1 : (0.1 * weight * std::log(factor)) + 1; };
  const double weight = given.positive("mscale", 0);
  const double overallWeight = given.positive("mscale_all_dim", 0);
  const double usual = weight > 0 && overallWeight > 0 ? amplitude(weight) / amplitude(overallWeight) : amplitude(1);
  rope.amplitude = given.positive("attention_factor", usual);

  const auto pairs = static_cast<double>(rope.frequencies.size());
  const auto pairWithTurns = [&](double turns) {
    return pairs * std::log(original / (turns * turn)) / std::log(theta);
  };
  double first = pairWithTurns(given.positive("beta_fast", 32));
  double last = pairWithTurns(given.positive("beta_slow", 1));
  if (given.flag("truncate", true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, (2 * pairs) - 1);
  const double width = first == last ? 0.001 : last - first;
  for (size_t pair = 0; pair < rope.frequencies.size(); ++pair)
    rope.frequencies[pair] = blended(rope.frequencies[pair], factor, 1 - ((static_cast<double>(pair) - first) / width));
}

std::vector<double> dividedBy(const Json& factors, std::vector<double> frequencies) {
  if (factors.items.size() != frequencies.size())
    invalid("config.json has ", factors.items.size(), " numbers for ", factors.key, " instead of ", frequencies.size());
  for (size_t pair = 0; pair < frequencies.size(); ++pair) frequencies[pair] /= factors.items[pair].real();
  return frequencies;
}

void scaleAsLongRope(Rope& rope, Settings& given, double original, double stretch) {
  const double factor = given.positive("factor", stretch);
  const double usual = factor <= 1 ? 1 : std::sqrt(1 + (std::log(factor) / std::log(original)));
  rope.amplitude = given.positive("attention_factor", usual);
  rope.reach = static_cast<int64_t>(original);
  rope.farFrequencies = dividedBy(given.require("long_factor"), rope.frequencies);
  rope.frequencies = dividedBy(given.require("short_factor"), rope.frequencies);
}

std::string kindOf(Settings& given) {
  const Json* older = given.find("type");
  const Json* newer = given.find("rope_type");
  if (newer) return newer->string();
  return older ? older->string() : "default";
}

}  // namespace

Rope readRope(const Json* parameters, const RopeContext& context) {
  if (parameters && parameters->kind != Json::Object) invalid("config.json has no object for ", parameters->key);
  Settings given(parameters);
  const double share = given.positive("partial_rotary_factor", context.share);
  if (share > 1 || (share != 1 && !context.allowsShare))
    unsupported("this architecture has no partial_rotary_factor of ", share);
  const auto features = static_cast<int64_t>(static_cast<double>(context.headSize) * share);
  if (features == 0 || features % 2 != 0) invalid("it rotates ", features, " features, which do not form pairs");
  const double theta = given.positive("rope_theta", context.theta);
  const int64_t stated = given.size("original_max_position_embeddings", context.positions);
  const auto original = static_cast<double>(context.originalPositions.value_or(stated));
  const double stretch = static_cast<double>(context.positions) / original;

  Rope rope{.frequencies = plainFrequencies(theta, features)};
  const std::string kind = kindOf(given);
  if (kind == "linear") {
    for (double& frequency : rope.frequencies) frequency /= given.positive("factor");
  } else if (kind == "dynamic") {
    given.excuse("factor");
    rope.reach = context.positions;
  } else if (kind == "llama3") {
    scaleAsLlama3(rope, given, original);
  } else if (kind == "longrope" || (context.yarnIsLongRope && (kind == "su" || kind == "yarn"))) {
    scaleAsLongRope(rope, given, original, stretch);
  } else if (kind == "yarn") {
    scaleAsYarn(rope, given, theta, original, stretch);
  } else if (kind != "default") {
    unsupported("we do not know the rope_type ", kind, "; we read default, linear, dynamic, llama3, yarn and longrope");
  }
  given.refuseUnread();
  const auto isFinite = [](double number) { return std::isfinite(number); };
  if (!std::ranges::all_of(joined(joined(rope.frequencies, rope.farFrequencies), {rope.amplitude}), isFinite))
    invalid("config.json gives rotary frequencies that are not finite");
  return rope;
}

}  // namespace ferry::huggingface
