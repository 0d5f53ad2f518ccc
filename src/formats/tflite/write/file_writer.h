// What the subgraphs of one file share: the builder, the buffers and the operator codes.
#pragma once

#include <map>

#include "formats/encodings/flatbuffer/streamed_builder.h"
#include "formats/format.h"
#include "formats/tflite/originals.h"
#include "formats/tflite/write/description.h"

namespace ferry::tflite {

using flatbuffers::Offset;

class FileWriter {
 public:
  // `sizeTarget` is what the ops that compute sizes at run time must suit.
  FileWriter(const Dialect& dialect, const Target& sizeTarget, const Model& model, const OriginalModel& original,
             bool isForOnert);

  // Each gives the index of what it adds. Equal constants share a buffer.
  uint32_t buffer(SourcePtr bytes);
  uint32_t buffer(const Constant& constant, bool packsNibbles);
  uint32_t operatorCode(Code code, const std::string& customCode, int version);
  // A subgraph needs its index before the ones within it get theirs.
  int32_t reserveSubgraph();
  void setSubgraph(int32_t index, Offset<schema::SubGraph> subgraph, std::vector<Origin> origins);
  void addSignature(Offset<schema::SignatureDef> signature) { signatures_.push_back(signature); }

  Offset<flatbuffers::Vector<int32_t>> ints(const Ints& values);

  // Above 2 GB the weights move out of the flatbuffer. A description takes the place of the source's.
  Written finish(const std::string& name, const std::optional<Description>& description);

  StreamedBuilder builder;
  const Dialect& dialect;
  const Target& sizeTarget;
  const Model& model;
  const OriginalModel& original;
  const bool isForOnert;  // which needs some things spelled in its own way
  Written written;

 private:
  std::vector<NamedFile> metadata(const std::optional<Description>& description);
  std::vector<Offset<schema::Buffer>> bufferTables(size_t weightCount);

  std::vector<SourcePtr> buffers_;
  std::map<std::string, uint32_t> smallBuffers_;
  std::map<std::pair<const Source*, Ints>, uint32_t> largeBuffers_;
  std::map<std::string, uint32_t> codeIndices_;
  std::vector<Code> codes_;
  std::vector<Offset<schema::OperatorCode>> codeTables_;
  std::vector<Offset<schema::SubGraph>> subgraphs_;
  std::vector<Offset<schema::SignatureDef>> signatures_;
  std::vector<Origin> origins_;  // of the first subgraph's operators
};

}  // namespace ferry::tflite
