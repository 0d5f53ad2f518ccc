// From a net's layers to a listing.
#pragma once

#include "formats/caffe/message.h"
#include "formats/encodings/text_proto/reader.h"
#include "formats/import/importer.h"

namespace ferry::caffe {

struct Net {
  Message structure;
  std::vector<UnknownField> unknownFields;
  std::optional<Message> trained;  // another net, whose layers of the same names hold the weights
};

// The field that lists a net's layers, which old files call otherwise.
std::string_view layersField(const Message& net);

ListedModel listNet(const Net& net, const ImportOptions& options);
std::vector<std::string> layerNames();

}  // namespace ferry::caffe
