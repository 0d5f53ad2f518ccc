#include "ops/attributes/clamp.h"

#include "ops/unary.h"

namespace ferry {

std::optional<Clamp> activationOf(const Op& op) {
  if (op.as<Clip>()) return std::nullopt;
  const std::vector<Field> fields = op.fields();
  for (size_t i = 0; i + 1 < fields.size(); ++i)
    if (fields[i].name == "min") return Clamp{fields[i].as<double>(), fields[i + 1].as<double>()};
  return std::nullopt;
}

Op withActivation(const Op& op, Clamp activation) {
  return op.edited([&](const Field& field) {
    if (field.name == "min") field.as<double>() = activation.min;
    if (field.name == "max") field.as<double>() = activation.max;
  });
}

}  // namespace ferry
