#include "formats/import/schedule.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {
namespace {

constexpr size_t none = SIZE_MAX;
constexpr size_t atHand = SIZE_MAX - 1;

std::vector<size_t> producersOf(const Listing& listing, const std::vector<TensorId>& given) {
  std::vector<size_t> producers(listing.tensors.size(), none);
  for (size_t index = 0; index < listing.nodes.size(); ++index)
    for (const TensorId output : listing.nodes[index].outputs) {
      if (output == absent) continue;
      if (producers[output] != none) invalid("more than one node makes the tensor ", listing.tensors[output].name);
      producers[output] = index;
    }
  for (size_t id = 0; id < producers.size(); ++id)
    if (producers[id] == none && listing.tensors[id].constant) producers[id] = atHand;
  for (const TensorId id : given) producers[id] = atHand;
  return producers;
}

// Depth first, without recursion: a chain may be as long as the model.
std::vector<size_t> inPostOrder(const Listing& listing, const std::vector<size_t>& producers,
                                const std::vector<size_t>& roots) {
  enum class Mark : uint8_t { New, Open, Done };
  std::vector<Mark> marks(listing.nodes.size(), Mark::New);
  std::vector<size_t> order;
  std::vector<std::pair<size_t, size_t>> path;  // a node, and its next input
  const auto enter = [&](size_t index) {
    if (index == atHand || marks[index] == Mark::Done) return;
    if (marks[index] == Mark::Open)
      invalid("the node ", nameOf(listing, listing.nodes[index]), " depends on its own result");
    marks[index] = Mark::Open;
    path.emplace_back(index, 0);
  };
  for (const size_t root : roots) {
    for (enter(root); !path.empty();) {
      const size_t index = path.back().first;
      const ListedNode& node = listing.nodes[index];
      if (path.back().second == node.inputs.size()) {
        marks[index] = Mark::Done;
        order.push_back(index);
        path.pop_back();
      } else if (const TensorId input = node.inputs[path.back().second++]; input != absent) {
        if (producers[input] == none)
          invalid("the node ", nameOf(listing, node), " uses the tensor ", listing.tensors[input].name,
                  ", which nothing makes");
        enter(producers[input]);
      }
    }
  }
  return order;
}

}  // namespace

std::vector<size_t> schedule(const Listing& listing, const std::vector<TensorId>& given,
                             const std::vector<TensorId>& wanted) {
  checkIndices(listing);
  const std::vector<size_t> producers = producersOf(listing, given);
  std::vector<size_t> roots;
  for (const TensorId id : wanted) {
    if (producers[id] == none) invalid("nothing makes the output ", listing.tensors[id].name);
    roots.push_back(producers[id]);
  }
  std::vector<size_t> needed = inPostOrder(listing, producers, roots);
  std::ranges::sort(needed);
  return inPostOrder(listing, producers, needed);
}

std::string nameOf(const Listing& listing, const ListedNode& node) {
  if (!node.name.empty()) return node.name;
  for (const TensorId output : node.outputs)
    if (output != absent && !listing.tensors[output].name.empty()) return listing.tensors[output].name;
  return text("#", &node - listing.nodes.data());
}

void checkIndices(const Listing& listing) {
  const auto check = [&](const std::vector<TensorId>& ids, TensorId lowest) {
    for (const TensorId id : ids)
      if (id < lowest || id >= std::ssize(listing.tensors)) invalid("there is no tensor with the index ", id);
  };
  for (const ListedNode& node : listing.nodes) {
    check(node.inputs, absent);
    check(node.outputs, absent);
    if (node.storedWiring) check(joined(node.storedWiring->inputs, node.storedWiring->outputs), absent);
  }
  check(tensorsOf(listing.inputs), 0);
  check(tensorsOf(listing.outputs), 0);
  for (const ListedState& state : listing.states) check({state.before, state.after}, 0);
}

std::vector<TensorId> tensorsOf(const std::vector<ListedEnd>& ends) {
  std::vector<TensorId> ids;
  for (const ListedEnd& end : ends) ids.push_back(end.tensor);
  return ids;
}

}  // namespace ferry
