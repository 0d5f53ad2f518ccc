// Judges calls by the tables of a profile's runtimes.
#pragma once

#include "formats/kit/runtime.h"

namespace ferry::kit {

class Judge {
 public:
  // The runtimes come in order of severity.
  Judge(std::vector<const Runtime*> runtimes, int64_t version) : runtimes_(std::move(runtimes)), version_(version) {}

  const std::vector<const Runtime*>& runtimes() const { return runtimes_; }
  int64_t version() const { return version_; }

  // The first quirk of the call that has a cure, and that it has not been cured of; otherwise null.
  const Quirk* curableQuirkOf(const Call& call) const;
  // The first limit that the call breaks. Quirks without an answer only count if it `isFinal`.
  Verdict verdictOn(const Call& call, bool isFinal) const;
  // The term whose type picks the call's kernel; null if it has no terms.
  const Term* subjectOf(const Call& call) const;

 private:
  // What one runtime's tables say of one op.
  struct Entry {
    const Runtime* runtime;
    bool needsKernel = false;
    std::optional<Kernel> kernel;
    std::vector<const Quirk*> quirks;
  };

  const std::vector<Entry>& entriesFor(std::string_view op) const;
  Verdict checkKernel(const Entry& entry, const Call& call) const;

  std::vector<const Runtime*> runtimes_;
  int64_t version_;
  mutable std::map<std::string, std::vector<Entry>, std::less<>> entries_;
};

}  // namespace ferry::kit
