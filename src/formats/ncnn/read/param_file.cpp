#include "formats/ncnn/read/param_file.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "base/words.h"
#include "formats/ncnn/layers.h"

namespace ferry::ncnn {
namespace {

constexpr std::string_view spaces = " \t\r\n";

std::optional<int32_t> integerIn(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  int32_t number = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// The loader knows no lines: a layer ends at the first word that is not a parameter.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(spaces), rest_.size()));
    return rest_.substr(0, rest_.find_first_of(spaces));
  }

  std::string next() {
    const std::string_view word = peek();
    if (word.empty()) invalid("it ends before its last layer");
    rest_.remove_prefix(word.size());
    return std::string(word);
  }

  int32_t count() {
    const std::string word = next();
    const int32_t number = integerIn(word).value_or(-1);
    if (number < 0) invalid("it has ", word.substr(0, 40), " in place of a count");
    return number;
  }

  std::optional<int32_t> nextKey() {
    const std::string_view word = peek();
    return word.contains('=') ? integerIn(word.substr(0, word.find('='))) : std::nullopt;
  }

 private:
  std::string_view rest_;
};

// A number's spelling gives its type, and one float makes floats of a whole array.
void addNumbers(NodeAttribute& parameter, std::span<const std::string> words) {
  const bool areIntegers =
      std::ranges::all_of(words, [](const std::string& word) { return integerIn(word).has_value(); });
  for (const std::string& word : words) {
    if (areIntegers) {
      parameter.integers.push_back(integerIn(word).value_or(0));
      continue;
    }
    char* stop = nullptr;
    parameter.reals.push_back(std::strtof(word.c_str(), &stop));
    if (word.empty() || *stop != '\0') invalid("a parameter ", parameter.name, " is not a number");
  }
}

void addParameter(Layer& layer, int64_t key, std::string value) {
  const bool hasLength = key <= firstArrayKey;
  if (hasLength) key = firstArrayKey - key;
  if (key < 0 || key >= keyCount || value.empty()) invalid("the layer ", layer.name, " has a bad parameter ", key);
  const std::string& known = nameOfKey(layer.type, key);
  const std::string name = known.empty() ? text("#", key) : known;
  if (layer.parameters.isSet(name)) invalid("the layer ", layer.name, " has the parameter ", key, " twice");
  // Converters write zeros for keys that have since been retired.
  if (known.empty() && value == "0") return;

  NodeAttribute& parameter = layer.parameters.add(name);
  if (value[0] == '"' || std::isalpha(static_cast<unsigned char>(value[0]))) {
    std::erase(value, '"');
    parameter.texts = {value};
    return;
  }
  const std::vector<std::string> words = splitAt(',', value);
  if (hasLength && (words.empty() || integerIn(words[0]) != std::ssize(words) - 1))
    invalid("an array of the layer ", layer.name, " does not have the length that it declares");
  parameter.isList = hasLength || words.size() > 1;
  addNumbers(parameter, std::span(words).subspan(hasLength ? 1 : 0));
}

Layer nextLayer(Words& words) {
  Layer layer{.type = words.next(), .name = words.next()};
  const int32_t inputCount = words.count();
  const int32_t outputCount = words.count();
  while (std::ssize(layer.inputs) < inputCount) layer.inputs.push_back(words.next());
  while (std::ssize(layer.outputs) < outputCount) layer.outputs.push_back(words.next());
  while (const std::optional<int32_t> key = words.nextKey()) {
    const std::string word = words.next();
    addParameter(layer, *key, word.substr(word.find('=') + 1));
  }
  return layer;
}

}  // namespace

bool startsWithMagic(std::string_view text) { return Words(text).peek() == magic; }

std::vector<Layer> parseLayers(std::string_view text) {
  Words words(text);
  if (words.next() != magic) invalid("it does not start with ", magic);
  const int32_t layerCount = words.count();
  words.count();  // of the blobs
  std::vector<Layer> layers;
  while (std::ssize(layers) < layerCount) layers.push_back(nextLayer(words));
  return layers;
}

}  // namespace ferry::ncnn
