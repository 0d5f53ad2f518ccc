#include "formats/ncnn/write/serialise.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.h"
#include "base/plan.h"
#include "formats/ncnn/write/mats.h"

namespace ferry::ncnn {
namespace {

constexpr size_t longestName = 255;

// The loader splits at white space.
std::string asWord(std::string name, size_t longest) {
  name.resize(std::min(name.size(), longest));
  std::ranges::replace_if(name, [](unsigned char letter) { return letter <= ' '; }, '_');
  return name;
}

std::string asInnerWord(const std::string& name) {
  constexpr size_t longest = 200;  // with room for a number
  std::string word = asWord(name, longest);
  if (name.size() > longest) std::erase_if(word, [](unsigned char letter) { return letter > '~'; });  // no half letters
  return word;
}

// The loader tells floats from integers by their spelling, and reads 15 characters and 9 decimals at most.
std::string spelled(double number) {
  std::array<char, 16> letters{};
  const double largest = highestOf(DType::Float32);
  std::snprintf(letters.data(), letters.size(), "%.8e", static_cast<float>(std::clamp(number, -largest, largest)));
  return letters.data();
}

std::string spelled(int64_t number) {
  if (number > INT32_MAX) fail(ErrorCode::TooLarge, "a layer has ", number, " elements, and ncnn counts in 32 bits");
  return text(number);
}

std::string parameterOf(const Call& call, const Attribute& attribute) {
  const std::optional<int64_t> key = keyOf(call.op, attribute.name);
  ensure(key.has_value(), call.op, " has no parameter ", attribute.name);
  const auto array = [&](const auto& numbers) {
    std::string words = text(firstArrayKey - *key, "=", numbers.size());
    for (const auto number : numbers) words += text(",", spelled(number));
    return words;
  };
  const Attribute::Content& content = attribute.content;
  if (const auto* integers = std::get_if<Ints>(&content)) return array(*integers);
  if (const auto* reals = std::get_if<std::vector<double>>(&content)) return array(*reals);
  if (const auto* words = std::get_if<std::string>(&content)) return text(*key, "=\"", *words, "\"");
  const auto* real = std::get_if<double>(&content);
  return text(*key, "=", real ? spelled(*real) : spelled(std::get<int64_t>(content)));
}

Tag tagOf(const Element& element) {
  if (element.isQuantized()) return Tag::Table;
  if (element.dtype == DType::Int8) return Tag::Int8;
  return element.dtype == DType::Float16 ? Tag::Float16 : Tag::Float32;
}

void appendArray(Plan& file, const Term& term) {
  const Constant& array = *term.constant();
  if (storageOf(term) == Storage::Tagged) {
    const Tag tag = tagOf(array.element());
    file.append(std::as_bytes(std::span(&tag, 1)));
    if (tag == Tag::Table) file.append(tableOf(array.element()).bytes());
  }
  file.append(array.bytes());
  file.appendZeros(static_cast<size_t>(-array.byteCount() & 3));
}

// The names of the blobs, by the id of their term.
std::vector<std::string> nameBlobs(const Program& program, const Model& model, Written& written) {
  const Block& block = program.blocks[0];
  std::vector<std::string> names(program.termCount());
  UniqueNames taken;
  const Terms ends = joined(block.inputs, block.outputs);
  for (const Term* end : ends) taken.reserve(end->name);
  for (const Term* end : ends) {
    if (!names[end->id].empty()) continue;
    const bool isWord = !end->name.empty() && asWord(end->name, longestName) == end->name;
    names[end->id] = isWord ? end->name : taken.claim(asInnerWord(end->name));
    if (!isWord)
      written.warnings.emplace_back(
          text(end->name, " is now ", names[end->id], ", since ncnn's names are single words"));
  }
  Namer namer(model);
  for (const Call* call : block.calls)
    for (const Term* blob : call->outputs)
      if (names[blob->id].empty())
        names[blob->id] = taken.claim(asInnerWord(call->op == "Split" ? names[call->input().id] : namer.claim(*blob)));
  return names;
}

}  // namespace

Written serialise(const Program& program, const Model& model, const std::string& outputName) {
  Written written;
  const std::vector<std::string> blobs = nameBlobs(program, model, written);
  const auto weights = std::make_shared<Plan>();
  Namer namer(model);
  UniqueNames taken;
  std::string lines;
  size_t blobCount = 0;
  for (const Call* call : program.blocks[0].calls) {
    Terms inputs = call->inputs;
    std::erase_if(inputs, [](const Term* input) { return storageOf(*input) != Storage::Blob; });
    const std::string name = taken.claim(asInnerWord(namer.claim(*call)));
    lines += text(call->op, " ", name, " ", inputs.size(), " ", call->outputs.size());
    for (const Term* blob : joined(inputs, call->outputs)) lines += text(" ", blobs[blob->id]);
    for (const Attribute& attribute : call->attributes) lines += text(" ", parameterOf(*call, attribute));
    lines += '\n';
    blobCount += call->outputs.size();

    for (const Term* input : call->inputs)
      if (storageOf(*input) != Storage::Blob) appendArray(*weights, *input);
    if (call->op != "Input") written.ops.push_back({std::string(call->op), name, originOf(*call)});
  }
  const std::string param = text(magic, "\n", program.blocks[0].calls.size(), " ", blobCount, "\n", lines);
  written.files = {{outputName, memorySource(param)}, {weightsFileOf(outputName), weights}};
  return written;
}

}  // namespace ferry::ncnn
