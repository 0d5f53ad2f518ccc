#include "rewrite/library.h"

namespace ferry {

// Each is defined in the file that has its name.
std::vector<Simplification> activationsSimplifications();
std::vector<Simplification> arithmeticSimplifications();
std::vector<Simplification> blocksSimplifications();
std::vector<Simplification> constantsSimplifications();
std::vector<Simplification> controlFlowSimplifications();
std::vector<Simplification> dilationsSimplifications();
std::vector<Simplification> identitiesSimplifications();
std::vector<Simplification> lessWorkSimplifications();
std::vector<Simplification> masksSimplifications();
std::vector<Simplification> movementSimplifications();
std::vector<Simplification> normsSimplifications();
std::vector<Simplification> productsSimplifications();
std::vector<Simplification> quantizationSimplifications();
std::vector<Simplification> recurrentSimplifications();
std::vector<Simplification> shufflesSimplifications();
std::vector<Simplification> weightsSimplifications();

std::vector<Fusion> attentionFusions();
std::vector<Fusion> epiloguesFusions();
std::vector<Fusion> transposesFusions();

std::vector<Lowering> axesLowerings();
std::vector<Lowering> biasesLowerings();
std::vector<Lowering> bitsLowerings();
std::vector<Lowering> convolutionLowerings();
std::vector<Lowering> detectionLowerings();
std::vector<Lowering> elementTypesLowerings();
std::vector<Lowering> elementwiseLowerings();
std::vector<Lowering> emptyTensorsLowerings();
std::vector<Lowering> gatheringLowerings();
std::vector<Lowering> loopsLowerings();
std::vector<Lowering> missingTypesLowerings();
std::vector<Lowering> movementLowerings();
std::vector<Lowering> pooledReductionsLowerings();
std::vector<Lowering> poolingLowerings();
std::vector<Lowering> productsLowerings();
std::vector<Lowering> quantizedTypesLowerings();
std::vector<Lowering> randomLowerings();
std::vector<Lowering> rankLowerings();
std::vector<Lowering> recurrentLowerings();
std::vector<Lowering> reductionsLowerings();
std::vector<Lowering> resamplingLowerings();
std::vector<Lowering> scatteringLowerings();
std::vector<Lowering> searchingLowerings();
std::vector<Lowering> tapsLowerings();
std::vector<Lowering> unsignedIntegersLowerings();
std::vector<Lowering> wideIntegersLowerings();
std::vector<Lowering> windowsLowerings();

namespace {

template <class Item>
std::vector<Item> inOrder(std::initializer_list<std::vector<Item> (*)()> families) {
  std::vector<Item> all;
  for (const auto family : families)
    for (Item& item : family()) all.push_back(std::move(item));
  return all;
}

}  // namespace

// clang-format off
std::span<const Rule> simplifications() {
  static const auto rules = inOrder<Rule>({
      // Remove what does nothing, so that the other patterns need not look past it.
      constantsSimplifications, identitiesSimplifications, controlFlowSimplifications,
      // Raise whole ops while their parts are still as the exporter wrote them.
      activationsSimplifications, normsSimplifications, recurrentSimplifications,
      blocksSimplifications, dilationsSimplifications, masksSimplifications,
      // Shorten what is left.
      arithmeticSimplifications, lessWorkSimplifications, movementSimplifications, productsSimplifications,
      quantizationSimplifications, shufflesSimplifications,
      // Last, since folding a factor into weights takes it out of every other pattern.
      weightsSimplifications,
  });
  return rules;
}

std::span<const Rule> simplificationsAndFusions() {
  static const auto rules = joined(std::vector<Rule>(simplifications().begin(), simplifications().end()),
                                   inOrder<Rule>({attentionFusions, epiloguesFusions, transposesFusions}));
  return rules;
}

std::span<const Lowering> lowerings() {
  static const auto rules = inOrder<Lowering>({
      // Layers
      convolutionLowerings, poolingLowerings, tapsLowerings, windowsLowerings, biasesLowerings,
      // Other ops with rules of their own
      productsLowerings, recurrentLowerings, resamplingLowerings, detectionLowerings, loopsLowerings,
      gatheringLowerings, scatteringLowerings, movementLowerings,
      pooledReductionsLowerings, reductionsLowerings, searchingLowerings, randomLowerings, elementwiseLowerings,
      // Any op, in another shape
      axesLowerings, rankLowerings, emptyTensorsLowerings,
      // Any op, in another type. Giving up on integers is the last resort.
      missingTypesLowerings, unsignedIntegersLowerings, elementTypesLowerings, bitsLowerings, wideIntegersLowerings,
      quantizedTypesLowerings,
  });
  return rules;
}
// clang-format on

}  // namespace ferry
