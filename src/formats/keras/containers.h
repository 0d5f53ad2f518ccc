// The files in which Keras and TF.js keep a model.
#pragma once

#include "formats/format.h"

namespace ferry::keras {

// An HDF5 file with a model in it, a .keras archive, or a model's JSON.
Recognition recogniseKeras(const ModelFile& file);
ListedModel readKeras(const ModelFile& file, const ImportOptions& options);

// The model.json of a TF.js layers model.
Recognition recogniseWebLayers(const ModelFile& file);
ListedModel readWebLayers(const ModelFile& file, const ImportOptions& options);

}  // namespace ferry::keras
