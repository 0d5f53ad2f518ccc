// What a runtime or a device accepts, as two tables: its kernels, and their quirks.
// The lists of written ops and the kernel sweep are made from these, so each row is a claim that the tests check.
#pragma once

#include <span>

#include "formats/kit/program.h"
#include "rewrite/target.h"

namespace ferry::kit {

// A set of element types. Quantized integers are types of their own.
using TypeSet = uint32_t;

constexpr TypeSet plain(DType dtype) { return 1U << static_cast<unsigned>(dtype); }
constexpr TypeSet quantized(DType dtype) { return plain(dtype) << 16U; }
TypeSet typeSetOf(const Element& element);

constexpr TypeSet f16 = plain(DType::Float16), f32 = plain(DType::Float32), f64 = plain(DType::Float64);
constexpr TypeSet i8 = plain(DType::Int8), i16 = plain(DType::Int16);
constexpr TypeSet i32 = plain(DType::Int32), i64 = plain(DType::Int64);
constexpr TypeSet u8 = plain(DType::UInt8), u16 = plain(DType::UInt16);
constexpr TypeSet u32 = plain(DType::UInt32), u64 = plain(DType::UInt64);
constexpr TypeSet boolean = plain(DType::Bool);
constexpr TypeSet q8 = quantized(DType::Int8), qu8 = quantized(DType::UInt8);
constexpr TypeSet q16 = quantized(DType::Int16), qu16 = quantized(DType::UInt16), q32 = quantized(DType::Int32);
constexpr TypeSet anyType = ~TypeSet{0};

// A later row for the same op adds types.
struct Kernel {
  std::string_view ops;  // with spaces between them
  TypeSet types;
  int maxRank = 0;  // of any operand or result; 0 is the runtime's
  int minRank = 0;  // of the subject
  // The input whose type picks the kernel. Only a profile's first runtime says so.
  size_t subject = 0;
  // Versions of the format, such as ONNX's opsets.
  int since = 0;
  int until = INT32_MAX;
};

class Speller;

// Adds the calls that take the place of one, and gives their results.
using Cure = Terms (*)(Speller& out, const Call& call);

// What is done about a quirk: the shared rules for a limit rewrite the node, or a cure rewrites the call.
struct Answer {
  // Neither. Rules pass through such forms on their way, so they only count if they reach the file.
  constexpr Answer() = default;
  constexpr Answer(Limit limit, DType substitute = DType::Float32) : limit(limit), substitute(substitute) {}
  constexpr Answer(Cure cure) : cure(cure) {}

  std::optional<Limit> limit;
  DType substitute = DType::Float32;
  int minRank = 0;
  int maxRank = maximumRank;
  Cure cure = nullptr;
};

constexpr Answer noAnswer;
constexpr Answer ranksFrom(int minRank, int maxRank) {
  Answer answer(Limit::Rank);
  answer.minRank = minRank;
  answer.maxRank = maxRank;
  return answer;
}

// A form of call that a kernel refuses, gets wrong or is slow at.
//
// The ends are judged as calls on one term: "input" and "output" for the model's, and "argument" and "result" for a
// nested block's.
struct Quirk {
  std::string_view ops;          // "*" is every op, but no end
  bool (*applies)(const Call&);  // null is always
  Answer answer;
  std::string_view fault;  // completes "LiteRT's RSQRT ", or for an end "LiteRT "
  std::string_view seen;   // the release in which it was run, or the upstream file in which it was read
  int since = 0;
};

struct Runtime {
  std::string_view name;
  Severity severity = Severity::Required;
  std::span<const Kernel> kernels;  // none if it only adds quirks to the runtimes before it
  std::span<const Quirk> quirks;
  const Runtime* extends = nullptr;  // whose rows it has too
  int maxRank = maximumRank;
  // Whether it is trusted to run a source's own op that the kernels do not list.
  bool (*takesKept)(std::string_view op) = nullptr;
  // A profile that writes what this runtime refuses.
  std::string_view lenientProfile;

  bool keepsState = true;
  bool runsEverySignature = true;
  bool readsInnerShapes = true;    // otherwise they are not marked as dynamic
  bool readsLargeFiles = true;     // of more than 2 GB
  bool holdsWideQuantized = true;  // tensors of more than 8 bits, which are otherwise simulated in floats

  // With those that it extends.
  std::vector<Kernel> allKernels() const;
  std::vector<const Quirk*> allQuirks() const;
  // Ends a refusal by naming the lenient profile, if there is one.
  Message wayOut() const;
};

// Predicates that the tables share.
inline bool takesAny(std::string_view /*op*/) { return true; }
inline bool meetsInfinity(const Call& call) { return call.meets.infinity; }
inline bool meetsNan(const Call& call) { return call.meets.nan; }
bool touchesQuantized(const Call& call);
bool hasDynamicShape(const Call& call);
// Its indices, or the indices that it gives, are not int32.
bool hasWideIndices(const Call& call);
// It spells a Pad that mirrors an axis by its whole size or more.
bool mirrorsTooFar(const Call& call);

}  // namespace ferry::kit
