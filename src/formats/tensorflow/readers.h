// The three containers of a TensorFlow graph.
#pragma once

#include "formats/format.h"

namespace ferry::tensorflow {

Recognition recogniseGraphDef(const ModelFile& file);
ListedModel readGraphDef(const ModelFile& file, const ImportOptions& options);

// The folder, or the saved_model.pb in it.
Recognition recogniseSavedModel(const ModelFile& file);
ListedModel readSavedModel(const ModelFile& file, const ImportOptions& options);

// The model.json of TensorFlow.js.
Recognition recogniseWebModel(const ModelFile& file);
ListedModel readWebModel(const ModelFile& file, const ImportOptions& options);
// The weights that the JSON of a weightsManifest lists, which layers models have too.
std::map<std::string, Constant> readWebWeights(const ModelFile& file, std::string_view manifest);

}  // namespace ferry::tensorflow
