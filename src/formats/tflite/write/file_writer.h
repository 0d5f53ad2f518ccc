// What the subgraphs of one file share: the builder, the buffers and the operator codes.
#pragma once

#include "formats/encodings/flatbuffer/streamed_builder.h"
#include "formats/format.h"
#include "formats/tflite/description.h"
#include "formats/tflite/write/spelling.h"

namespace ferry::tflite {

using flatbuffers::Offset;

class FileWriter {
 public:
  // `runtime` is the last of the profile's.
  FileWriter(const Dialect& dialect, const Runtime& runtime, const Model& model);

  // Each gives the index of what it adds. Equal constants share a buffer.
  uint32_t buffer(SourcePtr bytes);
  uint32_t buffer(const Constant& constant, bool packsNibbles);
  // Tensors share these tables too, which take 12 bytes for each channel.
  Offset<schema::QuantizationParameters> quantization(const Element& element);
  uint32_t operatorCode(Code code, const std::string& customCode, int version);
  // A subgraph needs its index before the ones within it get theirs.
  int32_t reserveSubgraph();
  void setSubgraph(int32_t index, Offset<schema::SubGraph> subgraph) { subgraphs_[index] = subgraph; }
  void addSignature(Offset<schema::SignatureDef> signature) { signatures_.push_back(signature); }

  Offset<flatbuffers::Vector<int32_t>> ints(const Ints& values);

  // Above 2 GB the weights move out of the flatbuffer. A description takes the place of the source's.
  Written finish(const std::string& name, const std::optional<Description>& description);

  StreamedBuilder builder;
  const Dialect& dialect;
  const Runtime& runtime;
  const Model& model;
  const OriginalModel original;
  std::vector<Origin> origins;         // of the first subgraph's operators
  std::optional<int32_t> initialiser;  // the subgraph, which every signature shares so that it runs once
  Written written;

 private:
  std::vector<NamedFile> metadata(const std::optional<Description>& description);
  std::vector<Offset<schema::Buffer>> bufferTables(size_t weightCount);

  std::vector<SourcePtr> buffers_;
  std::map<std::string, uint32_t> smallBuffers_;
  std::map<std::pair<const Source*, Ints>, uint32_t> largeBuffers_;
  std::map<std::shared_ptr<const Quantization>, Offset<schema::QuantizationParameters>> quantizations_;
  std::map<Ints, Offset<flatbuffers::Vector<int64_t>>> zeroPoints_;
  std::map<std::tuple<Code, int, std::string>, uint32_t> codeIndices_;
  std::vector<Code> codes_;
  std::vector<Offset<schema::OperatorCode>> codeTables_;
  std::vector<Offset<schema::SubGraph>> subgraphs_;
  std::vector<Offset<schema::SignatureDef>> signatures_;
};

}  // namespace ferry::tflite
