#include "formats/tflite/read/reader.h"

#include <gtest/gtest.h>

#include "formats/encodings/flatbuffer/streamed_builder.h"
#include "ir/core_ops.h"

namespace ferry::tflite {
namespace {

// y = Halve(x), which is a custom op.
class CustomModel final : public FileSet {
 public:
  SourcePtr open(const std::string& /*name*/) const override {
    StreamedBuilder builder;
    const std::vector<int32_t> shape{2};
    const std::vector<int32_t> x{0};
    const std::vector<int32_t> y{1};
    const std::vector tensors{schema::CreateTensorDirect(builder, &shape), schema::CreateTensorDirect(builder, &shape)};
    const std::vector operators{schema::CreateOperatorDirect(builder, 0, &x, &y)};
    const std::vector graphs{schema::CreateSubGraphDirect(builder, &tensors, &x, &y, &operators)};
    const std::vector codes{schema::CreateOperatorCodeDirect(builder, 0, "Halve", 1, Code::CUSTOM)};
    return builder.finish(schema::CreateModelDirect(builder, 3, &codes, &graphs).Union(), tfliteDialect.identifier);
  }
  std::vector<std::string> list(const std::string& /*folder*/) const override { return {}; }
};

Model imported(const OperatorReaders& readers) {
  const CustomModel files;
  ListedModel listed = readModel(ModelFile(files, "model.tflite"), {}, tfliteDialect, readers);
  return importModel(listed, {});
}

TEST(TfliteReader, TakesReadersFromItsCaller) {
  OperatorReaders readers = standardReaders();
  EXPECT_TRUE(imported(readers).signatures[0].graph->first()->is<Opaque>());

  readers.push_back({Code::CUSTOM, 1, 1, [](const Reading& op) { return Values{op[0] / 2}; }, Options::NONE, "Halve"});
  EXPECT_EQ(imported(readers).signatures[0].graph->first()->op().label(), "Div");

  readers.push_back(
      {Code::CUSTOM, 2, 2, [](const Reading& op) { return Values{op[0] / op[1]}; }, Options::NONE, "Halve"});
  EXPECT_EQ(imported(readers).problems.at(0).reason.plain(), "it has 1 input, which is too few");
}

}  // namespace
}  // namespace ferry::tflite
