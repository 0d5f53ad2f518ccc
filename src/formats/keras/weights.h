// Finds each layer's weights, in the three ways in which Keras's files lay them out. A weight that is not found stays
// without a value, and is an error only if an output needs it.
#pragma once

#include <functional>
#include <map>

#include "formats/encodings/hdf5/hdf5.h"
#include "formats/keras/layer.h"

namespace ferry::keras {

// The layout of .h5 files: a group for each of the model's own layers, with a list of the weights in it.
bool hasLayerGroups(const hdf5::Object& group);
void bindFromLayerGroups(Layer& model, const hdf5::Object& group, const Version& version);

// The layout of archives and of .weights.h5: paths made of classes and Python attributes, in one file or in shards.
// Vocabularies are text files with such paths; `openFile` gives null for one that is missing.
using OpenFile = std::function<SourcePtr(const std::string& path)>;
void bindByPath(Layer& model, const std::vector<hdf5::Object>& shards, const OpenFile& openFile);

// TF.js's: names such as "dense/kernel".
void bindByName(Layer& model, const std::map<std::string, Constant>& weights);

}  // namespace ferry::keras
