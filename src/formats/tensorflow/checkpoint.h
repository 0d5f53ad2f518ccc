// A checkpoint: an index, which is a LevelDB table from names to places, and shards that hold the tensors' bytes.
#pragma once

#include <map>

#include "formats/format.h"

namespace ferry::tensorflow {

class Checkpoint {
 public:
  // `prefix` is the files' path without .index or .data-00000-of-00001. `model` must outlive this object.
  Checkpoint(const ModelFile& model, std::string prefix);

  // A range of its shard.
  Constant get(const std::string& key) const;

 private:
  const ModelFile& model_;
  std::string prefix_;
  std::map<std::string, std::string> entries_;
  int64_t shardCount_ = 1;
};

}  // namespace ferry::tensorflow
