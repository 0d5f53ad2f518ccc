// For tests of single ops: a graph's statements without its frame, and what they give as plain numbers.
#pragma once

#include "base/text.h"
#include "support/graphs.h"

namespace ferry {

using Numbers = std::vector<double>;

// The elements of the value named y. The statements define their own constants.
inline Numbers valuesOf(std::string_view statements) {
  return outputsOf(text("() { ", statements, " return y }"))[0].reals();
}

// The type of the value named y, as text.
inline std::string typeOf(std::string_view inputs, std::string_view statements) {
  return text(parseGraph(text("(", inputs, ") { ", statements, " return y }"))->outputs()[0]->type());
}

inline std::string errorIn(std::string_view inputs, std::string_view statements) {
  return errorOf([&] { typeOf(inputs, statements); });
}

}  // namespace ferry
