// The functions of UnaryOp and BinaryOp that mean just what one of our ops does.
#pragma once

#include "ops/binary.h"
#include "ops/unary.h"
#include "schema/mnn_generated.h"

namespace ferry::mnn {

std::optional<fb::UnaryFunction> functionOf(Unary::Kind kind);
std::optional<Unary::Kind> meaningOf(fb::UnaryFunction function);

std::optional<fb::BinaryFunction> functionOf(Binary::Kind kind, bool onFloats);
std::optional<Binary::Kind> meaningOf(fb::BinaryFunction function, bool onFloats);

}  // namespace ferry::mnn
