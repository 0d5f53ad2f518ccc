// A format's writer supplies three things: a spelling for each op that it has, the tables of its runtimes, and a
// serialiser. The kit does the rest.
#pragma once

#include "formats/format.h"
#include "formats/kit/judge.h"
#include "formats/kit/speller.h"

namespace ferry {

// Which outputs must each be the result of a call of their own, and so get a copy where they are not.
enum class SeparateOutputs : uint8_t { None, OfModel, OfEveryGraph };

class Writer : public Target {
 public:
  using SpellingTables = std::initializer_list<std::vector<kit::Spelling> (*)()>;

  Writer(WriteOptions options, const Annotations& source, SpellingTables spellings);

  const Annotations& source() const { return source_; }
  const kit::Judge& tables() const { return judge_; }
  // Of the last runtime that the file is made for.
  std::string_view runtimeName() const;

  // Spells the node on trial, and judges its calls.
  Verdict judge(const Node& node) const final;
  bool keepsBlocks(const Node& node) const final;

  // Spells every signature, and judges every call. What the file cannot have is added to the model's problems, and
  // what only leaves the device to `offDevice`.
  kit::Program spellModel(Model& model, const LegaliseSizes& legaliseSizes, std::vector<Problem>& offDevice) const;
  virtual Written serialise(const kit::Program& program, const Model& model) const = 0;

  virtual bool keepsState() const { return false; }
  virtual bool holdsWideQuantized() const { return true; }
  virtual bool keepsSeveralSignatures() const { return false; }
  // Those that it holds are in the model's annotations when it is serialised. The report names the others.
  virtual bool holdsMetadata(const Metadata& /*entry*/) const { return false; }
  virtual SeparateOutputs separateOutputs() const { return SeparateOutputs::OfModel; }
  // Called whenever the model is about to be fitted to it, for choices that depend on the whole model.
  virtual void prepare(Model& /*model*/) {}

  // For a model that we have quantized: why it may run slower than in floats, and what to choose instead.
  virtual std::optional<Message> slownessOf(const kit::Program& /*program*/) const { return std::nullopt; }

  // For limits that hold for all ops of the format.
  virtual kit::Spelled spell(kit::Speller& out, const Node& node) const;
  // One run of a signature, for a format that keeps state around it.
  virtual kit::Terms spellRun(kit::Speller& out, const Signature& signature, const kit::Terms& inputs) const;

  NonFiniteSites nonFiniteSites;

 protected:
  // For a format whose blocks do not nest. The calls that it adds are judged too.
  virtual void arrange(kit::Program& /*program*/) const {}

  // For a format whose ops and kernels differ by version.
  void setVersion(int64_t version) { judge_ = {options_.profile.runtimes, version}; }

  WriteOptions options_;

 private:
  kit::Judge judge_;
  Annotations source_;
  std::vector<kit::Spelling> spellings_;
};

}  // namespace ferry
