// A rule that answers a target's refusal with an equivalent in other ops.
//
// Each rewrite/lower/NAME.cpp defines `std::vector<Lowering> NAMELowerings()`, and library.cpp puts them in order.
// For a refused node the legaliser tries, in this order: the op's rules for that limit, the general rules for that
// limit, the op's rules for Limit::Any, the op's own `decompose`, the general rules for Limit::Any. It keeps the first
// whose new nodes can all be made legal in turn, and takes the others back. So a rule need not know the target: it
// fixes one limit, and may leave the rest to other rules.
#pragma once

#include <variant>

#include "ir/builder.h"
#include "rewrite/target.h"

namespace ferry {

class ValueRanges;

struct Lowering {
  using Apply = Values (*)(Builder& b, const Node& node, const Refusal& refusal);
  // For a rule that holds only for some of the numbers that a type has.
  using ApplyInRange = Values (*)(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges);

  std::string_view name;
  const OpKind* op;  // &kindOf<Conv>, or null for every op
  Limit limit;
  // Gives the values that replace the node's results, or none to decline. An Error that blames the model declines too,
  // and is shown to the user if no other rule helps: so a rule that would lose something names the option that allows
  // it.
  std::variant<Apply, ApplyInRange> apply;
  // Whether it is exact for quantized nodes, which all other rules skip. Moving data is, and so is computing each
  // result with one op: Builder gives that op the original's quantization.
  bool isExact = false;
  // For a guess at what the target wants: the rule only counts if the op that it makes no longer breaks that limit.
  bool mustSettle = false;
};

}  // namespace ferry
