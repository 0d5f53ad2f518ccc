#include "formats/tflite/one_tables.h"

#include <cstring>

#include "formats/encodings/flatbuffer/flatbuffer_file.h"

namespace ferry::tflite {
namespace {

constexpr size_t wordSize = sizeof(uint32_t);

uint32_t wordAt(std::string_view bytes, size_t index) {
  uint32_t word = 0;
  std::memcpy(&word, bytes.data() + (index * wordSize), wordSize);
  return word;
}

Ints wordsOf(std::string_view bytes) {
  Ints words;
  for (size_t index = 0; index < bytes.size() / wordSize; ++index) words.push_back(wordAt(bytes, index));
  return words;
}

std::map<int64_t, std::string> entriesOf(const Source& table, std::string_view name, size_t itemSize) {
  uint64_t position = 0;
  const auto take = [&](uint64_t size) {
    if (size > table.size() - position) invalid("the table ", name, " is truncated");
    position += size;
    return readString(table, position - size, size);
  };
  std::map<int64_t, std::string> entries;
  for (uint32_t left = wordAt(take(wordSize), 0); left > 0; --left) {
    const Ints head = wordsOf(take(2 * wordSize));
    if (!entries.emplace(head[0], take(head[1] * itemSize)).second) invalid("the table ", name, " repeats ", head[0]);
  }
  if (position != table.size()) invalid("the table ", name, " has more entries than it counts");
  return entries;
}

void appendWords(std::string& table, std::initializer_list<size_t> words) {
  for (const size_t wide : words) {
    const auto word = static_cast<uint32_t>(wide);
    table.append(reinterpret_cast<const char*>(&word), wordSize);
  }
}

}  // namespace

std::map<int64_t, std::vector<std::string>> readOrigins(const Source& sourceTable, const Source& opTable) {
  const std::map<int64_t, std::string> names = entriesOf(sourceTable, sourceTableName, 1);
  std::map<int64_t, std::vector<std::string>> origins;
  for (const auto& [position, ids] : entriesOf(opTable, opTableName, wordSize)) {
    for (const int64_t id : wordsOf(ids)) {
      const auto name = names.find(id);
      if (name == names.end()) invalid("the table ", opTableName, " refers to a source ", id, " that is not listed");
      origins[position].push_back(name->second.substr(0, name->second.find('\0')));
    }
  }
  return origins;
}

std::vector<NamedFile> writeOrigins(const std::vector<Origin>& origins, const std::vector<SourceNode>& sourceNodes) {
  // luci wants a source for every operator; one more stands for those that only the conversion needs.
  const auto converter = static_cast<uint32_t>(sourceNodes.size());
  std::map<uint32_t, std::string> names;
  std::string ops;
  appendWords(ops, {origins.size()});
  for (size_t position = 0; position < origins.size(); ++position) {
    const Origin origin = origins[position].empty() ? Origin{converter} : origins[position];
    appendWords(ops, {position, origin.size()});
    for (const uint32_t id : origin) {
      appendWords(ops, {id});
      names.emplace(id, id == converter ? "tensorferry" : sourceNodes[id].name);
    }
  }
  std::string sources;
  appendWords(sources, {names.size()});
  for (const auto& [id, name] : names) {
    appendWords(sources, {id, name.size() + 1});
    sources += name + '\0';
  }
  return {{std::string(sourceTableName), memorySource(sources)}, {std::string(opTableName), memorySource(ops)}};
}

AttributeTexts describeExecutionPlan(const Source& table) {
  AttributeTexts texts;
  for (const auto& [node, entry] : entriesOf(table, executionPlanName, wordSize)) {
    const Ints words = wordsOf(entry);
    if (words.empty()) invalid("the table ", executionPlanName, " gives node ", node, " no place in the order");
    texts.emplace_back(text("execution plan of node ", node),
                       text("order ", words[0], ", offsets ", Ints(words.begin() + 1, words.end())));
  }
  return texts;
}

Ints structureOf(const schema::SubGraph& graph, const std::vector<Code>& codes) {
  Ints structure;
  std::map<int32_t, int64_t> numbers;  // in order of appearance, since the files may list their tensors differently
  const auto describe = [&](const flatbuffers::Vector<int32_t>* tensors) {
    structure.push_back(itemsOf(tensors).size());
    for (const int32_t index : itemsOf(tensors)) {
      structure.push_back(index < 0 ? -1 : numbers.emplace(index, numbers.size()).first->second);
      if (index < 0) continue;
      const schema::Tensor* tensor = itemAt(graph.tensors(), index, "tensor");
      structure.insert(structure.end(), {static_cast<int64_t>(tensor->type()), product(intsOf(tensor->shape()))});
    }
  };
  describe(graph.inputs());
  for (const schema::Operator* op : itemsOf(graph.operators())) {
    structure.push_back(static_cast<int64_t>(codes.at(op->opcode_index())));
    describe(op->inputs());
    describe(op->outputs());
  }
  describe(graph.outputs());
  return structure;
}

}  // namespace ferry::tflite
