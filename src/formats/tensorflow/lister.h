// Writes steps into one Listing, and their regions into nested ones.
#pragma once

#include <map>
#include <set>

#include "formats/tensorflow/program.h"

namespace ferry::tensorflow {

// "complex64" or "complex128", and empty for a result that is not complex.
std::string complexTypeOf(Port port);

class Lister {
 public:
  explicit Lister(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  const std::shared_ptr<Listing>& listing() const { return listing_; }
  TensorId idOf(Port port);
  // For a tensor that comes from outside, so that no node makes it.
  TensorId given(Port port);
  // Call it once, after the ends have their ids.
  void add(std::vector<Step*> steps);

 private:
  void addStep(Step& step);
  void addVariable(Step& step);
  bool addConstant(Step& step);
  std::vector<TensorId> resultsOf(Step& step);
  std::shared_ptr<Listing> listRegion(const Region& region, std::string name) const;

  std::shared_ptr<const Program> program_;
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  std::map<Port, TensorId> ids_;
  std::set<Port> given_;
};

}  // namespace ferry::tensorflow
