// What a file says about its model beside the graph, such as its licence or the names of its classes.
#pragma once

#include <functional>
#include <set>

#include "base/message.h"
#include "base/source.h"
#include "eval/pixel_scale.h"

namespace ferry {

class Graph;

// The ways in which a conversion can change a model's inputs and outputs.
enum class EndChange : uint8_t {
  Meaning,  // they are other tensors, or are computed otherwise
  Names,
  Sizes,
  Layout,
  Values,  // their element type, or their scale
};

// The converted model, for an entry that follows its inputs and outputs.
struct Revision {
  const Graph& graph;
  const PixelScale& pixels;  // as the result's image inputs need them scaled, if the user has said
  std::vector<Message>& warnings;
};

struct Metadata {
  std::string name;
  SourcePtr content;
  // For an entry that is known to describe the inputs and outputs. After these changes it is dropped. After others,
  // `revise` gives its new content, or null if it cannot.
  std::set<EndChange> voidedBy;
  std::function<SourcePtr(const Revision&)> revise;
};

}  // namespace ferry
