#include "passes/layout/min_cut.h"

#include <algorithm>

namespace ferry {

MinCut::Vertex MinCut::addVertex() {
  edgesFrom_.emplace_back();
  return edgesFrom_.size() - 1;
}

void MinCut::addEdge(Vertex from, Vertex to, int64_t capacity) {
  edgesFrom_[from].push_back(edges_.size());
  edges_.push_back({to, capacity});
  edgesFrom_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

std::vector<bool> MinCut::solve() {
  for (measureDistancesToSink(); distances_[source] >= 0; measureDistancesToSink()) pushAlongShortestPaths();
  std::vector<bool> reachesSink;
  for (const int distance : distances_) reachesSink.push_back(distance >= 0);
  return reachesSink;
}

void MinCut::measureDistancesToSink() {
  distances_.assign(edgesFrom_.size(), -1);
  distances_[sink] = 0;
  std::vector<Vertex> queue{sink};
  for (size_t next = 0; next < queue.size(); ++next)
    for (const size_t edge : edgesFrom_[queue[next]]) {
      const Vertex from = edges_[edge].to;
      if (edges_[edge ^ 1].room == 0 || distances_[from] >= 0) continue;
      distances_[from] = distances_[queue[next]] + 1;
      queue.push_back(from);
    }
}

// Without recursion: a path may be as long as the model.
void MinCut::pushAlongShortestPaths() {
  std::vector<size_t> tried(edgesFrom_.size());
  std::vector<size_t> path;
  for (;;) {
    const Vertex at = path.empty() ? source : edges_[path.back()].to;
    if (at == sink) {
      const auto narrowest = std::ranges::min_element(path, {}, [this](size_t edge) { return edges_[edge].room; });
      const int64_t flow = edges_[*narrowest].room;
      for (const size_t edge : path) {
        edges_[edge].room -= flow;
        edges_[edge ^ 1].room += flow;
      }
      path.erase(narrowest, path.end());
    } else if (tried[at] < edgesFrom_[at].size()) {
      const size_t edge = edgesFrom_[at][tried[at]];
      if (edges_[edge].room > 0 && distances_[edges_[edge].to] == distances_[at] - 1)
        path.push_back(edge);
      else
        ++tried[at];
    } else if (at == source) {
      return;
    } else {
      distances_[at] = -1;
      path.pop_back();
    }
  }
}

}  // namespace ferry
