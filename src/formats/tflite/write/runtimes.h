// The runtimes and devices that take TFLite and Circle files.
#pragma once

#include "formats/format.h"
#include "formats/tflite/write/spelling.h"

namespace ferry::tflite {

// Every file keeps within these.
extern const Runtime liteRt;
// What it gets wrong when it runs the file itself, and no device or other runtime does.
extern const Runtime liteRtOnCpu;
// LiteRT's kernels, with Circle's own ops.
extern const Runtime oneCompilers;
// The forms that run slowly, mostly since XNNPACK leaves them to LiteRT's own kernels.
extern const Runtime xnnpack;
extern const Runtime xnnpackOnIntegers;

extern const Runtime onertOnPlainNumbers;
extern const Runtime onert;
// What the GPU gets wrong, and then what it takes.
extern const Runtime gpuFaults;
extern const Runtime gpuDelegate;
extern const Runtime micro;

// C++ that makes an op resolver for these written ops.
std::vector<std::string> microRegistrations(const std::vector<WrittenOp>& ops);

// The types that LiteRT's CAST takes and gives.
constexpr TypeSet castable = f16 | f32 | f64 | i8 | i16 | i32 | i64 | u8 | u16 | u32 | boolean;
// The cure of an end: a CAST to its own type, which needs no shape.
Terms copied(Speller& out, const Call& end);
Term* castAlike(Speller& out, Term* x);
Term* shapeAtRunTime(Speller& out, Term* x);
bool canCopy(const Term& term);
// A tensor without elements, made by a FILL.
Term* filled(Speller& out, Term* empty);
bool isReadAgain(const Call& end);
bool givesScalar(const Call& call);
bool hasComputedSizes(const Call& call);
// Weights of 4 bits, two to a byte.
bool isPacked(const Term& term);
Term* unpacked(Speller& out, Term* weights);
bool hasBlockWeights(const Call& call);
Terms withWideWeights(Speller& out, const Call& call);
bool hasActivation(const Call& call);

// Faults of the reference kernels, which LiteRT and TFLite Micro share.
bool quantizesHugeNumbers(const Call& call);
Terms clippedFirst(Speller& out, const Call& call);
// Whether a bilinear resize of signed integers needs a finer step than its kernel has.
bool driftsInInt8(const Call& call);

}  // namespace ferry::tflite
