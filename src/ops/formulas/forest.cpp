#include "ops/formulas/forest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "base/error.h"
#include "ops/formulas/indices.h"

namespace ferry {
namespace {

using Place = Forest::Place;
using Branch = Forest::Branch;

constexpr int32_t mostLevels = 1000;
constexpr int64_t mostTableCells = int64_t{1} << 27;
constexpr int32_t noTree = -1;
constexpr int32_t severalTrees = -2;

// Walks each tree level by level. Branches may share their children, as those of a test for membership do.
// Gives the number of levels, and notes the tree of each leaf.
int32_t survey(const Forest& forest, std::vector<int32_t>& treeOfLeaf) {
  treeOfLeaf.assign(forest.leafCount, noTree);
  std::vector<int64_t> lastVisit(forest.branches.size(), -1);
  int64_t visit = 0;
  int32_t depth = 0;
  for (int32_t tree = 0; tree < std::ssize(forest.roots); ++tree) {
    std::vector<Place> level{forest.roots[tree]};
    for (int32_t steps = 0; !level.empty(); ++steps, ++visit) {
      if (steps > mostLevels) unsupported("a tree is more than ", mostLevels, " levels deep, or has a cycle");
      depth = std::max(depth, steps);
      std::vector<Place> next;
      for (const Place place : level) {
        if (place >= std::ssize(forest.branches) || ~place >= forest.leafCount)
          invalid("a tree lacks one of its nodes");
        if (place < 0) {
          int32_t& owner = treeOfLeaf[~place];
          owner = owner == noTree || owner == tree ? tree : severalTrees;
        } else if (lastVisit[place] != visit) {
          lastVisit[place] = visit;
          next.push_back(forest.branches[place].ifTrue);
          next.push_back(forest.branches[place].ifFalse);
        }
      }
      level = std::move(next);
    }
  }
  return depth;
}

// Brings every branch to the same comparison, by adding columns to the features:
//   x == t    is  differs < 0.5, with a column `differs` for that feature and that t
//   x < t     is  not -x <= -t, where other branches need <=
//   NaN fails every comparison, so the branches that it must pass read a copy with -infinity in its place.
class Columns {
 public:
  Columns(const Expr& rows, const std::vector<Branch>& branches)
      : rows_(rows), featureCount_(rows->dim(1).value()), isStrict_(std::ranges::none_of(branches, needsEqualCase)) {
    for (const Branch& branch : branches) {
      if (branch.feature < 0 || branch.feature >= featureCount_)
        invalid("a tree reads feature ", branch.feature, " of ", featureCount_);
      if (isEquality(branch)) equalities_.emplace(keyOf(branch), equalities_.size());
    }
  }

  Binary::Kind test() const { return isStrict_ ? Binary::Less : Binary::LessEqual; }

  // The same choice, as `test()` on one of the columns.
  Branch uniform(Branch branch) {
    const auto negate = [&] {
      std::swap(branch.ifTrue, branch.ifFalse);
      branch.isTrueForNan = !branch.isTrueForNan;
    };
    if (branch.test == Binary::NotEqual) branch.isTrueForNan = true;
    if (branch.test == Binary::NotEqual || branch.test == Binary::Greater || branch.test == Binary::GreaterEqual)
      negate();
    const bool isMirrored = !isStrict_ && !isEquality(branch) && !needsEqualCase(branch);
    if (isMirrored) {
      negate();
      branch.threshold = -branch.threshold;
    }
    if (isEquality(branch)) {
      branch.feature = static_cast<int32_t>(featureCount_ + equalities_.at(keyOf(branch)));
      branch.threshold = 0.5;
    }
    const Copy copy{isMirrored, branch.isTrueForNan};
    if (!std::ranges::contains(copies_, copy)) copies_.push_back(copy);
    const int64_t width = featureCount_ + std::ssize(equalities_);
    branch.feature += static_cast<int32_t>((std::ranges::find(copies_, copy) - copies_.begin()) * width);
    return branch;
  }

  // [rows, columns], once every branch has been made uniform.
  Expr all() const {
    const Expr plain = equalities_.empty() ? rows_ : concat(rows_.builder(), {rows_, differences()}, 1);
    Values parts;
    for (const Copy& copy : copies_) {
      const Expr x = copy.isMirrored ? -plain : plain;
      parts.push_back(copy.replacesNan ? x.unary(Unary::IsNan).select(x.like(-INFINITY), x) : x);
    }
    return concat(rows_.builder(), parts, 1);
  }

 private:
  struct Copy {
    bool isMirrored;
    bool replacesNan;
    bool operator==(const Copy&) const = default;
  };
  using Key = std::pair<int32_t, int64_t>;  // a feature, and the bits of a threshold

  static bool isEquality(const Branch& branch) {
    return branch.test == Binary::Equal || branch.test == Binary::NotEqual;
  }
  static bool needsEqualCase(const Branch& branch) {
    return branch.test == Binary::LessEqual || branch.test == Binary::Greater;
  }
  static Key keyOf(const Branch& branch) { return {branch.feature, std::bit_cast<int64_t>(branch.threshold)}; }

  // 0 where a feature equals the threshold, NaN where it is NaN, and 1 elsewhere.
  Expr differences() const {
    Builder& b = rows_.builder();
    const int64_t count = std::ssize(equalities_);
    Ints features(count);
    std::vector<double> thresholds(count);
    for (const auto& [key, column] : equalities_) {
      features[column] = key.first;
      thresholds[column] = std::bit_cast<double>(key.second);
    }
    const Expr x = rows_.apply(Gather{1}, {b.constant(Tensor::ofInts(DType::Int32, {count}, features))});
    const Expr differs = x.binary(Binary::NotEqual, b.constant(Tensor::ofReals(x->dtype(), {count}, thresholds)));
    return x.unary(Unary::IsNan).select(x, differs.cast(x->dtype()));
  }

  Expr rows_;
  int64_t featureCount_;
  bool isStrict_;
  std::map<Key, int64_t> equalities_;
  std::vector<Copy> copies_;
};

// In the tables the leaves come first, and lead to themselves.
Expr descend(const Expr& rows, const Forest& forest, int32_t depth) {
  Builder& b = rows.builder();
  const auto rowOf = [&](Place place) { return place < 0 ? ~place : forest.leafCount + place; };
  const int64_t treeCount = std::ssize(forest.roots);
  const Tensor roots(DType::Int32, {treeCount, 1});
  std::ranges::transform(forest.roots, roots.as<int32_t>().begin(), rowOf);
  Expr places(b, b.constant(roots));
  if (depth == 0) return places.broadcast({treeCount, rows->dim(0)});

  const Ints shape{forest.leafCount + std::ssize(forest.branches)};
  const Tensor features = Tensor::zeros(DType::Int32, shape);
  const Tensor thresholds = Tensor::zeros(DType::Float64, shape);
  const Tensor ifTrue(DType::Int32, shape);
  const Tensor ifFalse(DType::Int32, shape);
  int32_t row = 0;
  for (; row < forest.leafCount; ++row) ifTrue.as<int32_t>()[row] = ifFalse.as<int32_t>()[row] = row;
  Columns columns(rows, forest.branches);
  for (const Branch& given : forest.branches) {
    const Branch branch = columns.uniform(given);
    features.as<int32_t>()[row] = branch.feature;
    thresholds.as<double>()[row] = branch.threshold;
    ifTrue.as<int32_t>()[row] = rowOf(branch.ifTrue);
    ifFalse.as<int32_t>()[row] = rowOf(branch.ifFalse);
    ++row;
  }

  const Expr matrix = columns.all();
  const Expr cells = matrix.reshape({elementCount(matrix->shape())});
  const Expr rowStarts = (iota(b, rows->dim(0)) * matrix->dim(1).value()).unsqueeze({0});
  const std::array tables{b.constant(features), b.constant(thresholds.converted(rows->dtype())), b.constant(ifTrue),
                          b.constant(ifFalse)};
  for (int32_t level = 0; level < depth; ++level) {
    const auto [feature, threshold, left, right] = tables;
    const auto here = [&](Value* table) { return Expr(b, table).apply(Gather(), {places}); };
    const Expr values = cells.apply(Gather(), {here(feature) + rowStarts});
    places = values.binary(columns.test(), here(threshold)).select(here(left), here(right));
  }
  return places;
}

}  // namespace

Descent::Descent(const Expr& rows, const Forest& forest) : forest_(forest), leaves_(rows) {
  if (forest.roots.empty() || forest.targetCount < 1) invalid("it has no trees or no targets");
  if (forest.targetCount > mostTableCells || rows->dim(1).value() > mostTableCells)
    unsupported("it has too many targets or features");
  for (const Forest::Vote& vote : forest.votes)
    if (vote.target < 0 || vote.target >= forest.targetCount || vote.leaf < 0 || vote.leaf >= forest.leafCount)
      invalid("a leaf votes for target ", vote.target, " of ", forest.targetCount);
  leaves_ = descend(rows, forest, survey(forest, treeOfLeaf_));
}

std::vector<Ints> Descent::treesByTarget() const {
  const size_t treeCount = forest_.roots.size();
  if (std::cmp_greater(forest_.targetCount, treeCount)) return {};
  Ints targetOfTree(treeCount, -1);
  for (const Forest::Vote& vote : forest_.votes) {
    const int32_t tree = treeOfLeaf_[vote.leaf];
    if (tree == noTree) continue;
    if (tree == severalTrees || (targetOfTree[tree] >= 0 && targetOfTree[tree] != vote.target)) return {};
    targetOfTree[tree] = vote.target;
  }
  std::vector<Ints> trees(forest_.targetCount);
  for (size_t tree = 0; tree < treeCount; ++tree) {
    if (targetOfTree[tree] < 0) continue;
    trees[targetOfTree[tree]].push_back(static_cast<int64_t>(tree));
    if (trees[targetOfTree[tree]].size() > 2 * treeCount / trees.size()) return {};
  }
  return trees;
}

// The trees lie along the first axis, where runtimes add in order. That keeps tied votes tied.
Expr Descent::combined(const std::vector<Forest::Vote>& votes, Reduce::Kind how, DType dtype) const {
  Builder& b = leaves_.builder();
  // Boosted trees serve one target each, and then a leaf needs only one number.
  const std::vector<Ints> trees = forest_.targetCount > 1 ? treesByTarget() : std::vector<Ints>();
  const int64_t width = trees.empty() ? forest_.targetCount : 1;
  if (forest_.leafCount * width > mostTableCells) unsupported("its leaves have too many targets");
  const double none = how == Reduce::Sum ? 0 : (how == Reduce::Min ? highestOf(dtype) : lowestOf(dtype));
  std::vector<double> weights(forest_.leafCount * width, none);
  for (const Forest::Vote& vote : votes) {
    double& weight = weights[(vote.leaf * width) + (width > 1 ? vote.target : 0)];
    if (how == Reduce::Sum)
      weight += vote.weight;
    else
      weight = how == Reduce::Min ? std::min(weight, vote.weight) : std::max(weight, vote.weight);
  }
  const Expr table(b, b.constant(Tensor::ofReals(dtype, {forest_.leafCount, width}, weights)));
  Expr reached = table.apply(Gather(), {leaves_});

  if (!trees.empty()) {
    const int64_t rounds = std::max<int64_t>(1, std::ssize(std::ranges::max(trees, {}, &Ints::size)));
    const int64_t spare = std::ssize(forest_.roots);
    Ints order;
    for (int64_t round = 0; round < rounds; ++round)
      for (const Ints& own : trees) order.push_back(round < std::ssize(own) ? own[round] : spare);
    if (contains(order, spare)) reached = reached.pad({0, 0, 0}, {1, 0, 0}, Pad::Mode::Constant, reached.like(none));
    if (order != sequence(0, spare))
      reached = reached.apply(Gather(), {b.constant(Tensor::ofInts(DType::Int32, {std::ssize(order)}, order))});
    reached = reached.reshape({rounds, forest_.targetCount, leaves_->dim(1)});
  }
  Expr all = reached.reduce(how, {0}, /*keepsAxes=*/false);
  if (!trees.empty()) all = all.transpose({1, 0});
  return how == Reduce::Sum ? all : all.binary(Binary::Equal, none).select(all.like(0), all);
}

Expr Descent::combined(Reduce::Kind how, DType dtype) const { return combined(forest_.votes, how, dtype); }

Expr Descent::hasVotes() const {
  std::vector<Forest::Vote> counted = forest_.votes;
  for (Forest::Vote& vote : counted) vote.weight = 1;
  return combined(counted, Reduce::Sum, DType::Float32).binary(Binary::Greater, 0.5);
}

std::vector<bool> Descent::alwaysHasVotes() const {
  std::vector<bool> always(forest_.targetCount);
  if (std::ranges::contains(treeOfLeaf_, severalTrees) || forest_.leafCount * forest_.targetCount > mostTableCells)
    return always;
  std::vector<bool> votes(forest_.leafCount * forest_.targetCount);
  for (const Forest::Vote& vote : forest_.votes) votes[(vote.target * forest_.leafCount) + vote.leaf] = true;
  for (int64_t target = 0; target < forest_.targetCount; ++target) {
    std::vector<bool> isWhole(forest_.roots.size(), true);
    for (int32_t leaf = 0; leaf < forest_.leafCount; ++leaf)
      if (treeOfLeaf_[leaf] >= 0 && !votes[(target * forest_.leafCount) + leaf]) isWhole[treeOfLeaf_[leaf]] = false;
    always[target] = std::ranges::contains(isWhole, true);
  }
  return always;
}

}  // namespace ferry
