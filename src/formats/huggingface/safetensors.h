// A model's weights: model.safetensors, or the shards that model.safetensors.index.json names.
#pragma once

#include "formats/format.h"

namespace ferry::huggingface {

bool hasSafetensors(const ModelFile& folder);

class Checkpoint {
 public:
  explicit Checkpoint(const ModelFile& folder);

  bool has(const std::string& name) const { return entries_.contains(name); }
  // As it is stored. A missing tensor, another shape or a type that is no float is an error.
  Constant take(const std::string& name, const Ints& shape);
  // Refuses a checkpoint with a tensor that was not taken.
  void refuseLeftovers() const;

 private:
  struct Entry {
    std::string type;
    Ints shape;
    SourcePtr bytes;
    bool isTaken = false;
  };

  void addShard(const std::string& name, const SourcePtr& file);

  std::map<std::string, Entry> entries_;
};

}  // namespace ferry::huggingface
