#include "base/task.h"

#include <array>

namespace ferry {

std::string_view nameOf(Stage stage) {
  constexpr std::array names{"balancing", "calibrating", "measuring", "ranking", "verifying"};
  return names.at(static_cast<size_t>(stage));
}

bool Pause::run(size_t item) {
  try {
    round->run(item);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  return !failure;
}

void Pause::resume() {
  round = nullptr;
  waiter.resume();
}

void Pause::finishAlone() {
  for (; round; resume())
    for (size_t item = 0; item < round->count; ++item)
      if (!run(item)) break;
}

Task<std::vector<Figures>> figuresOfEach(Stage stage, size_t count, std::function<Figures(size_t item)> run) {
  std::vector<Figures> all(count);
  const auto give = [&](Parcel& parcel) {
    for (Figures& figures : all) parcel.putAll(std::exchange(figures, {}));
  };
  const auto absorb = [&](Parcel& parcel) {
    for (Figures& figures : all) figures.append_range(parcel.takeAll<double>());
  };
  const Round round{stage, count, [&](size_t item) { all[item] = run(item); }, give, absorb};
  co_await Shared(round);
  co_return all;
}

}  // namespace ferry
