#include "formats/huggingface/safetensors.h"

#include <algorithm>

#include "formats/huggingface/settings.h"

namespace ferry::huggingface {
namespace {

constexpr std::string_view wholeName = "model.safetensors";
constexpr std::string_view indexName = "model.safetensors.index.json";

[[noreturn]] void failWithoutWeights(const ModelFile& folder) {
  for (const std::string& name : folder.list())
    if (name.starts_with("pytorch_model") || name.ends_with(".pth"))
      unsupported("its weights are pickled (", name,
                  "), and we never open pickles. Download the model's safetensors files, or write them with: "
                  "transformers.AutoModelForCausalLM.from_pretrained(FOLDER).save_pretrained(FOLDER)");
  throw MissingFiles(text("the model needs the file ", wholeName, ", or ", indexName, " and its shards"),
                     {folder.resolve(wholeName)});
}

std::set<std::string> shardsOf(const ModelFile& folder) {
  if (folder.find(wholeName)) return {std::string(wholeName)};
  const SourcePtr file = folder.find(indexName);
  if (!file) failWithoutWeights(folder);
  const Document index(indexName, file);
  std::set<std::string> shards;
  for (const Json& entry : index.root["weight_map"].items) shards.insert(entry.string());
  return shards;
}

DType floatNamed(const std::string& type, const std::string& tensor) {
  if (type == "F32") return DType::Float32;
  if (type == "F16") return DType::Float16;
  if (type == "BF16") return DType::BFloat16;
  unsupported("the tensor ", tensor, " has the type ", type, "; we read F32, F16 and BF16");
}

}  // namespace

bool hasSafetensors(const ModelFile& folder) {
  const std::vector<std::string> names = folder.list();
  return std::ranges::contains(names, wholeName) || std::ranges::contains(names, indexName);
}

Checkpoint::Checkpoint(const ModelFile& folder) {
  for (const std::string& name : shardsOf(folder)) addShard(name, folder.companion(name));
}

// The header's length as a uint64, the header as JSON, then the tensors' bytes.
void Checkpoint::addShard(const std::string& name, const SourcePtr& file) {
  refuseLfsPointer(name, *file);
  uint64_t headerSize = 0;
  if (file->size() >= sizeof headerSize) file->read(0, std::as_writable_bytes(std::span(&headerSize, 1)));
  if (headerSize == 0 || headerSize > file->size() - sizeof headerSize) invalid(name, " is damaged or truncated");
  const uint64_t start = sizeof headerSize + headerSize;
  const Document header(name, rangeOf(file, sizeof headerSize, headerSize));
  for (const Json& tensor : header.root.items) {
    if (tensor.key == "__metadata__") continue;
    const int64_t begin = tensor["data_offsets"].at(0).integer();
    const int64_t end = tensor["data_offsets"].at(1).integer();
    if (begin < 0 || end < begin || static_cast<uint64_t>(end) > file->size() - start)
      invalid(name, " is damaged or truncated: it lacks the bytes of ", tensor.key);
    Entry entry{.type = tensor["dtype"].string(), .bytes = rangeOf(file, start + begin, end - begin)};
    for (const Json& size : tensor["shape"].items) entry.shape.push_back(size.integer());
    if (!entries_.emplace(tensor.key, std::move(entry)).second) invalid("it has the tensor ", tensor.key, " twice");
  }
}

Constant Checkpoint::take(const std::string& name, const Ints& shape) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) invalid("its weights lack the tensor ", name);
  Entry& entry = found->second;
  const DType dtype = floatNamed(entry.type, name);
  if (entry.shape != shape)
    invalid("the tensor ", name, " has the shape ", entry.shape, ", and config.json calls for ", shape);
  entry.isTaken = true;
  return {dtype, shape, entry.bytes};
}

void Checkpoint::refuseLeftovers() const {
  std::vector<std::string> names;
  // Old checkpoints hold the rotary frequencies, which transformers computes afresh.
  for (const auto& [name, entry] : entries_)
    if (!entry.isTaken && !name.ends_with(".rotary_emb.inv_freq")) names.push_back(name);
  if (!names.empty()) unsupported("we do not know what to do with the tensor ", enumerate(names, 4));
}

}  // namespace ferry::huggingface
