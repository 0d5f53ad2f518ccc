#include "formats/tflite/flex_options.h"

#include "formats/tflite/flexbuffer.h"

namespace ferry::tflite {

// They are a vector of two strings: the op's name, then the NodeDef.
std::string nodeDefIn(const Source& options) { return Flexbuffer(options).root().AsVector()[1].AsString().str(); }

}  // namespace ferry::tflite
