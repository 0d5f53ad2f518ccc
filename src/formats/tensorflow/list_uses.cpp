// A list's elements may differ in shape, and a write cannot tell whether they do. What is done with the list later can.
#include <algorithm>
#include <map>

#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

constexpr std::string_view writers = "TensorListSetItem TensorListPushBack TensorArrayWriteV3";
constexpr std::string_view joiners = "TensorListConcat TensorListConcatV2 TensorArrayConcatV3";
constexpr std::string_view stackers = "TensorListStack TensorListGather TensorArrayGatherV3";
constexpr std::string_view creators = "EmptyTensorList TensorListReserve TensorArrayV3";
constexpr std::string_view changers =
    "TensorListSetItem TensorListPushBack TensorListPopBack TensorListResize TensorListScatterIntoExistingList "
    "TensorArrayWriteV3 TensorArrayScatterV3";
constexpr std::string_view makers = "TensorListFromTensor TensorListScatter TensorListScatterV2";

// The list that a step works on. A TensorArray travels as its flow, which is the last input.
std::optional<Port> listOf(Step& step) {
  const bool isArray = step.op.starts_with("TensorArray");
  if (!isArray && !step.op.contains("TensorList")) return std::nullopt;
  if (step.is(creators) || step.is(makers)) return Port{&step, isArray ? 1 : 0};
  if (step.inputs.empty()) return std::nullopt;
  return isArray ? step.inputs.back() : step.inputs[0];
}

// Disjoint sets of the ports that hold versions of one value.
class Lineages {
 public:
  Port find(Port port) {
    for (port = sourceOf(port); parents_.contains(port);) port = parents_.at(port);
    return port;
  }

  void join(Port a, Port b) {
    a = find(a);
    b = find(b);
    if (a != b) parents_[std::max(a, b)] = std::min(a, b);
  }

  void follow(Step& step) {
    if (step.is(changers) && listOf(step)) join({&step}, *listOf(step));
    const bool isLoop = step.isLoop();
    for (const Region& region : step.regions) {
      for (size_t i = 0; i < region.parameters.size(); ++i)
        join(region.parameters[i], step.inputs[i + (isLoop ? 0 : 1)]);
      if (isLoop && &region == step.regions.data()) continue;
      for (size_t i = 0; i < region.results.size(); ++i) {
        join(region.results[i], {&step, static_cast<int>(i)});
        if (isLoop) join(region.results[i], step.inputs[i]);
      }
    }
  }

 private:
  std::map<Port, Port> parents_;
};

bool isPositiveConstant(const Program& program, Port port) {
  const Step& step = *sourceOf(port).step;
  return step.op == "Const" && program.constantOf(step).uniformValue() > 0;
}

// Whether a write's index is the rising counter of a loop, and the list is new when that loop starts.
bool writesInOrder(const Program& program, Step& write, const Step& loop) {
  const Region& body = loop.regions[1];
  const auto slotOf = [&](Port port) {
    return static_cast<size_t>(std::ranges::find(body.parameters, sourceOf(port)) - body.parameters.begin());
  };
  const size_t list = slotOf(*listOf(write));
  const size_t counter = slotOf(write.input(1));
  if (std::max(list, counter) == body.parameters.size() || !sourceOf(loop.inputs[list]).step->is(creators))
    return false;
  const Step& next = *sourceOf(body.results[counter]).step;
  return next.is("Add AddV2") && slotOf(next.input(0)) == counter && isPositiveConstant(program, next.input(1));
}

// Elements that are never written then count too, as zeros.
bool declaresWholeShape(const Program& program, const Step& creator) {
  std::optional<Ints> shape = creator.attributes.shape("element_shape");
  if (creator.op == "TensorListReserve") {
    const Step& source = *sourceOf(creator.input(0)).step;
    if (source.op != "Const") return true;
    shape = program.constantOf(source).ints();
  }
  return shape && !contains(*shape, -1);
}

ListUse useOf(const Program& program, const std::vector<Step*>& users, const std::vector<const Step*>& loops) {
  const auto count = [&](std::string_view ops) {
    return std::ranges::count_if(users, [&](const Step* step) { return step->is(ops); });
  };
  const auto isInOrder = [&](Step* step) {
    return !step->is(writers) || step->op == "TensorListPushBack" ||
           std::ranges::any_of(loops, [&](const Step* loop) { return writesInOrder(program, *step, *loop); });
  };
  const auto isWhole = [&](const Step* step) { return step->is(creators) && declaresWholeShape(program, *step); };
  const bool onlyJoins =
      count(creators) + count(writers) + count(joiners) == std::ssize(users) && std::ranges::none_of(users, isWhole);
  return {.grows = std::ranges::any_of(users, [](const Step* step) { return step->attributes["dynamic_size"].b(); }),
          .isAlike = count(stackers) > 0 ||
                     std::ranges::any_of(
                         users, [](const Step* step) { return step->attributes["identical_element_shapes"].b(); }),
          .isJoined = onlyJoins && count(joiners) > 0 && count(writers) == 1 && std::ranges::all_of(users, isInOrder)};
}

}  // namespace

void studyLists(const Program& program, const Region& main) {
  const std::vector<Step*> steps = allStepsOf(main);
  Lineages lineages;
  std::vector<const Step*> loops;
  for (Step* step : steps) {
    lineages.follow(*step);
    if (step->isLoop()) loops.push_back(step);
  }
  std::map<Port, std::vector<Step*>> usersOfLists;
  for (Step* step : steps)
    if (const std::optional<Port> list = listOf(*step)) usersOfLists[lineages.find(*list)].push_back(step);
  for (const auto& [list, users] : usersOfLists) {
    const ListUse use = useOf(program, users, loops);
    for (Step* user : users) user->listUse = use;
  }
}

}  // namespace ferry::tensorflow
