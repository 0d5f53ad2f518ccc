// A minimum cut between two terminals, by Dinic's algorithm.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ferry {

class MinCut {
 public:
  using Vertex = size_t;
  static constexpr Vertex source = 0;
  static constexpr Vertex sink = 1;
  static constexpr int64_t infinite = INT64_MAX / 4;

  Vertex addVertex();
  // Costs `capacity` if `from` ends on the source's side and `to` on the sink's.
  void addEdge(Vertex from, Vertex to, int64_t capacity);

  // For each vertex, whether it is on the sink's side. Of all minimum cuts, the one with the fewest there.
  std::vector<bool> solve();

 private:
  struct Edge {
    Vertex to;
    int64_t room;
  };

  void measureDistancesToSink();
  void pushAlongShortestPaths();

  std::vector<Edge> edges_;  // an edge and its reverse are neighbours, so `index ^ 1` gives the other
  std::vector<std::vector<size_t>> edgesFrom_ = {{}, {}};
  std::vector<int> distances_;  // -1 where the sink is out of reach
};

}  // namespace ferry
