// Ensembles of decision trees.
#include <algorithm>
#include <array>
#include <cmath>

#include "formats/onnx/read/ml/scores.h"
#include "ops/formulas/forest.h"

namespace ferry::onnx {
namespace {

using Place = Forest::Place;

// In the order of TreeEnsemble's numbers for them.
constexpr std::array<std::string_view, 6> modeNames{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                    "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
constexpr std::array tests{Binary::LessEqual, Binary::Less,  Binary::GreaterEqual,
                           Binary::Greater,   Binary::Equal, Binary::NotEqual};
constexpr int64_t memberMode = 6;

enum class Aggregate : uint8_t { Average, Sum, Min, Max };

int32_t asIndex(int64_t number) {
  if (number < 0 || number > INT32_MAX) invalid("it has the index ", number);
  return static_cast<int32_t>(number);
}

void requireSameLength(std::initializer_list<size_t> lengths) {
  if (std::ranges::min(lengths) != std::ranges::max(lengths)) invalid("its lists of nodes or leaves differ in length");
}

// Without a copy, since these lists run to millions.
std::span<const int64_t> listOf(const Reading& n, const std::string& name) {
  const NodeAttribute* list = n.attributes.read(name);
  return list ? list->integers : std::span<const int64_t>();
}

std::vector<double> realsOrTensor(const Reading& n, const std::string& name) {
  return n.has(name + "_as_tensor") ? n.tensor(name + "_as_tensor").reals() : n.reals(name);
}

// Finds a node by its tree's number and its own.
class NodeIndex {
 public:
  NodeIndex(std::span<const int64_t> trees, std::span<const int64_t> nodes) {
    entries_.reserve(trees.size());
    for (size_t i = 0; i < trees.size(); ++i) entries_.emplace_back(keyOf(trees[i], nodes[i]), i);
    if (!std::ranges::is_sorted(entries_)) std::ranges::sort(entries_);
  }

  size_t find(int64_t tree, int64_t node) {
    const int64_t key = keyOf(tree, node);
    // Exporters number a tree's nodes without gaps, so the last one found says where the next is.
    const int64_t guess = last_ + (key - entries_[last_].first);
    if (guess >= 0 && guess < std::ssize(entries_) && entries_[guess].first == key)
      last_ = guess;
    else
      last_ = std::ranges::lower_bound(entries_, Entry{key, 0}) - entries_.begin();
    if (last_ == std::ssize(entries_) || entries_[last_].first != key) invalid("tree ", tree, " has no node ", node);
    return entries_[last_].second;
  }

 private:
  using Entry = std::pair<int64_t, size_t>;
  static int64_t keyOf(int64_t tree, int64_t node) { return (int64_t{asIndex(tree)} << 31) + asIndex(node); }

  std::vector<Entry> entries_;
  int64_t last_ = 0;
};

// The older ops list branches and leaves together. `votes` starts the names of the attributes with the leaves' weights.
Forest listedForest(const Reading& n, const std::string& votes, int64_t targetCount) {
  const std::span trees = listOf(n, "nodes_treeids");
  const std::span nodes = listOf(n, "nodes_nodeids");
  const std::span features = listOf(n, "nodes_featureids");
  const std::span ifTrue = listOf(n, "nodes_truenodeids");
  const std::span ifFalse = listOf(n, "nodes_falsenodeids");
  const std::span isTrueForNan = listOf(n, "nodes_missing_value_tracks_true");
  const std::vector<double> thresholds = realsOrTensor(n, "nodes_values");
  const NodeAttribute* modeList = n.attributes.read("nodes_modes");
  if (!modeList || trees.empty()) invalid("it has no nodes");
  const std::vector<std::string>& modes = modeList->texts;
  requireSameLength(
      {trees.size(), nodes.size(), features.size(), ifTrue.size(), ifFalse.size(), thresholds.size(), modes.size()});

  Forest forest{.targetCount = targetCount};
  std::vector<Place> places;
  Place branchCount = 0;
  for (const std::string& mode : modes) places.push_back(mode == "LEAF" ? ~forest.leafCount++ : branchCount++);
  forest.branches.reserve(branchCount);
  NodeIndex index(trees, nodes);
  for (size_t i = 0; i < places.size(); ++i) {
    if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(places[i]);
    if (places[i] < 0) continue;
    const auto mode = static_cast<size_t>(std::ranges::find(modeNames, modes[i]) - modeNames.begin());
    if (mode == modeNames.size()) unsupported("we do not know the mode ", modes[i]);
    forest.branches.push_back({.threshold = thresholds[i],
                               .feature = asIndex(features[i]),
                               .ifTrue = places[index.find(trees[i], ifTrue[i])],
                               .ifFalse = places[index.find(trees[i], ifFalse[i])],
                               .test = tests.at(mode),
                               .isTrueForNan = i < isTrueForNan.size() && isTrueForNan[i] == 1});
  }

  const std::span voteTrees = listOf(n, votes + "_treeids");
  const std::span voteNodes = listOf(n, votes + "_nodeids");
  const std::span targets = listOf(n, votes + "_ids");
  const std::vector<double> weights = realsOrTensor(n, votes + "_weights");
  requireSameLength({voteTrees.size(), voteNodes.size(), targets.size(), weights.size()});
  forest.votes.reserve(targets.size());
  for (size_t i = 0; i < targets.size(); ++i)
    if (const Place place = places[index.find(voteTrees[i], voteNodes[i])]; place < 0)
      forest.votes.push_back({~place, asIndex(targets[i]), weights[i]});
  return forest;
}

// A test for membership becomes a chain of tests for equality. NaN ends each set in `members`.
void chainMembers(Forest& forest, size_t branch, std::span<const double>& members) {
  const auto count = static_cast<size_t>(
      std::ranges::find_if(members, [](double member) { return std::isnan(member); }) - members.begin());
  if (count == 0) unsupported("a branch tests for membership of an empty set");
  for (const double member : members.subspan(1, count - 1)) {
    Forest::Branch next = forest.branches[branch];
    next.threshold = member;
    forest.branches[branch].ifFalse = asIndex(std::ssize(forest.branches));
    forest.branches.push_back(next);
  }
  forest.branches[branch].threshold = members[0];
  members = members.subspan(std::min(count + 1, members.size()));
}

Forest indexedForest(const Reading& n) {
  const Ints features = n.ints("nodes_featureids");
  const Ints modes = n.tensor("nodes_modes").ints();
  const Ints ifTrue = n.ints("nodes_truenodeids");
  const Ints ifFalse = n.ints("nodes_falsenodeids");
  const Ints trueIsLeaf = n.ints("nodes_trueleafs");
  const Ints falseIsLeaf = n.ints("nodes_falseleafs");
  const Ints isTrueForNan = n.ints("nodes_missing_value_tracks_true");
  const std::vector<double> thresholds = n.tensor("nodes_splits").reals();
  const Ints targets = n.ints("leaf_targetids");
  const std::vector<double> weights = n.tensor("leaf_weights").reals();
  requireSameLength({features.size(), modes.size(), ifTrue.size(), ifFalse.size(), trueIsLeaf.size(),
                     falseIsLeaf.size(), thresholds.size()});
  requireSameLength({targets.size(), weights.size()});

  Forest forest{.leafCount = asIndex(std::ssize(targets)), .targetCount = n.integer("n_targets")};
  for (const int64_t root : n.ints("tree_roots")) forest.roots.push_back(asIndex(root));
  for (int32_t leaf = 0; leaf < forest.leafCount; ++leaf)
    forest.votes.push_back({leaf, asIndex(targets[leaf]), weights[leaf]});
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] < 0 || modes[i] > memberMode) unsupported("we do not know the mode ", modes[i]);
    forest.branches.push_back({.threshold = thresholds[i],
                               .feature = asIndex(features[i]),
                               .ifTrue = trueIsLeaf[i] != 0 ? ~asIndex(ifTrue[i]) : asIndex(ifTrue[i]),
                               .ifFalse = falseIsLeaf[i] != 0 ? ~asIndex(ifFalse[i]) : asIndex(ifFalse[i]),
                               .test = modes[i] == memberMode ? Binary::Equal : tests.at(modes[i]),
                               .isTrueForNan = i < isTrueForNan.size() && isTrueForNan[i] == 1});
  }
  const std::vector<double> sets =
      n.has("membership_values") ? n.tensor("membership_values").reals() : std::vector<double>();
  std::span<const double> members = sets;
  for (size_t i = 0; i < modes.size(); ++i)
    if (modes[i] == memberMode) chainMembers(forest, i, members);
  return forest;
}

// Thresholds are compared in float64 only with features of that type.
Expr featuresOf(const Reading& n) {
  return rowsOf(n, n[0]->dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
}

Expr aggregated(const Reading& n, const Forest& forest, Aggregate how, DType dtype) {
  const Descent descent(featuresOf(n), forest);
  if (how == Aggregate::Min) return descent.combined(Reduce::Min, dtype);
  if (how == Aggregate::Max) return descent.combined(Reduce::Max, dtype);
  const Expr sums = descent.combined(Reduce::Sum, dtype);
  return how == Aggregate::Sum ? sums : sums / forest.roots.size();
}

Expr ensemble(const Reading& n) {
  const int64_t how = n.integer("aggregate_function", 1);
  const int64_t transform = n.integer("post_transform", 0);
  if (how < 0 || how > static_cast<int>(Aggregate::Max) || transform < 0 ||
      transform > static_cast<int>(Transform::Probit))
    unsupported("we do not know its aggregate_function or its post_transform");
  const Expr scores = aggregated(n, indexedForest(n), static_cast<Aggregate>(how), featuresOf(n)->dtype());
  return transformed(scores, static_cast<Transform>(transform)).cast(n[0]->dtype());
}

Expr regressor(const Reading& n) {
  constexpr std::array aggregates{Aggregate::Sum, Aggregate::Average, Aggregate::Min, Aggregate::Max};
  const Aggregate how = aggregates.at(n.choice<size_t>("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  const int64_t targets = n.integer("n_targets");
  const Expr scores = aggregated(n, listedForest(n, "target", targets), how, DType::Float32);
  const std::vector<double> base = realsOrTensor(n, "base_values");
  return transformed(base.empty() ? scores : scores + realConstant(n.b, {targets}, base), transformOf(n));
}

bool hasVotesFor(const Forest& forest, int32_t target) {
  return std::ranges::contains(forest.votes, target, &Forest::Vote::target);
}

// Where only one of two classes gets votes, their sum is a probability unless some are negative.
Score meaningOfVotes(const Forest& forest) {
  const bool hasNegative = std::ranges::any_of(forest.votes, [](const auto& vote) { return vote.weight < 0; });
  return hasNegative ? Score::Margin : Score::Probability;
}

Expr meansSecond(const Expr& score, Score meaning) {
  return score.binary(Binary::Greater, meaning == Score::Probability ? 0.5 : 0.0);
}

// With two classes, most exporters give all votes to the first and mean the second.
Values fromFirstClass(const Reading& n, Forest forest, const Labels& labels, const std::vector<double>& base) {
  const Score meaning = meaningOfVotes(forest);
  forest.targetCount = 1;
  const Expr sums = Descent(featuresOf(n), forest).combined(Reduce::Sum, DType::Float32);
  const Expr score = base.empty() ? sums : sums + base[0];
  Value* label = labels.at(meansSecond(score, meaning));
  if (base.size() == 2) return {label, transformed(score.pad({0, 0}, {0, 1}), transformOf(n))};
  return {label, forBothClasses(score, meaning, transformOf(n))};
}

// The second class's score alone decides. If both get votes, ONNX Runtime gives the class's index for its label.
Values fromSecondClass(const Reading& n, const Forest& forest, const Labels& labels, const std::vector<double>& base) {
  const Descent descent(featuresOf(n), forest);
  const std::vector<bool> isScored = descent.alwaysHasVotes();
  if (!isScored[1] || (!base.empty() && !isScored[0]))
    unsupported("runtimes disagree about two classes when one of them may get no vote");
  Expr scores = descent.combined(Reduce::Sum, DType::Float32);
  if (base.size() == 1) scores = scores + realConstant(n.b, {2}, {base[0], 0});
  if (base.size() == 2) scores = forBothClasses(scores.narrow(1, 0, 1) + base[1], Score::Margin, Transform::None);
  const Expr second = scores.narrow(1, 1, 1);
  Value* label = hasVotesFor(forest, 0) ? labels.indexAt(meansSecond(second, Score::Margin))
                                        : labels.at(meansSecond(second, meaningOfVotes(forest)));
  return {label, transformed(scores, transformOf(n))};
}

Values classifier(const Reading& n) {
  const Labels labels(n, "classlabels_int64s");
  Forest forest = listedForest(n, "class", labels.count());
  std::vector<double> base = realsOrTensor(n, "base_values");
  if (std::ssize(base) > labels.count())
    invalid("it has ", base.size(), " base values for ", labels.count(), " classes");
  if (labels.count() == 1) unsupported("it has only one class");
  if (labels.count() == 2 && hasVotesFor(forest, 1)) return fromSecondClass(n, forest, labels, base);
  if (labels.count() == 2) return fromFirstClass(n, std::move(forest), labels, base);

  const Descent descent(featuresOf(n), forest);
  std::vector<bool> isScored = descent.alwaysHasVotes();
  Expr scores = descent.combined(Reduce::Sum, DType::Float32);
  std::fill_n(isScored.begin(), base.size(), true);
  if (!base.empty()) {
    base.resize(labels.count());
    scores = scores + realConstant(n.b, {labels.count()}, base);
  }
  // A class with neither a vote nor a base value cannot win, even over negative scores.
  Expr candidates = scores;
  if (std::ranges::contains(isScored, false)) {
    const Expr always = realConstant(n.b, {labels.count()}, {isScored.begin(), isScored.end()}, DType::Bool);
    candidates = descent.hasVotes().binary(Binary::Or, always).select(scores, scores.like(lowestOf(DType::Float32)));
  }
  return {labels.ofHighest(candidates), transformed(scores, transformOf(n))};
}

}  // namespace

Respellings treeRespellings() {
  static const Respelling rows[] = {
      {"ai.onnx.ml.TreeEnsemble", ensemble, Keep::Always},
      {"ai.onnx.ml.TreeEnsembleClassifier", classifier, Keep::Always},
      {"ai.onnx.ml.TreeEnsembleRegressor", regressor, Keep::Always},
  };
  return rows;
}

}  // namespace ferry::onnx
