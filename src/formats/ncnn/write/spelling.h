// What the spellings of ncnn share. Attributes have the names of layers.h.
#pragma once

#include "formats/ncnn/write/arithmetic.h"
#include "formats/ncnn/write/mats.h"

namespace ferry::ncnn {

std::vector<Spelling> conversionSpellings();
std::vector<Spelling> convolutionSpellings();
std::vector<Spelling> elementwiseSpellings();
std::vector<Spelling> gatheringSpellings();
std::vector<Spelling> imageSpellings();
std::vector<Spelling> movementSpellings();
std::vector<Spelling> productSpellings();
std::vector<Spelling> recurrentSpellings();
std::vector<Spelling> reductionSpellings();

// `what` completes "ncnn cannot run it".
inline Refusal cannotRun(Limit limit, std::string_view what) { return {limit, text("ncnn cannot run it ", what)}; }
inline Refusal missingOp() { return {Limit::Op, "ncnn has no such layer"}; }
inline Refusal tooManyAxes() {
  return {.limit = Limit::Rank, .reason = "ncnn's Mats have 4 axes at most", .maxRank = mostAxes};
}
inline Refusal channelsLast() {
  return {.limit = Limit::Layout, .reason = "ncnn's images have their channels first", .layout = Layout::ChannelsFirst};
}

// Along the axes of the Mat's item.
Term* crop(Speller& out, Term* x, const Shape& begin, const Shape& sizes);

// Between the real numbers and the codes of an element with one scale.
Term* quantized(Speller& out, Term* x, const Element& element);
Term* dequantized(Speller& out, Term* codes, const Element& element);

}  // namespace ferry::ncnn
