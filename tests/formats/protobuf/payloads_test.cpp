#include "formats/encodings/protobuf/payloads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/encodings/protobuf/wire.h"
#include "schema/onnx.pb.h"

namespace ferry::protobuf {
namespace {

enum Message : uint8_t { Graph, Node, Attribute, Tensor };
constexpr std::array routes{Route{Graph, 1, Node},          Route{Graph, 5, Tensor},
                            Route{Node, 5, Attribute},      Route{Attribute, 6, Graph},
                            Route{Tensor, 9, Route::bytes}, Route{Tensor, 4, Route::fixed32}};

class CountedZeros final : public Source {
 public:
  explicit CountedZeros(uint64_t size) : size_(size) {}
  uint64_t size() const override { return size_; }
  void read(uint64_t /*offset*/, std::span<std::byte> out) const override {
    bytesRead += out.size();
    std::ranges::fill(out, std::byte{0});
  }

  mutable uint64_t bytesRead = 0;

 private:
  uint64_t size_;
};

std::string delimited(uint32_t number, const std::string& content) {
  std::string field;
  appendDelimiter(field, number, content.size());
  return field + content;
}

std::string contentOf(const SourcePtr& source) { return readString(*source, 0, source->size()); }

std::string errorFor(const std::string& file) {
  onnx::GraphProto graph;
  try {
    Payloads(routes).parse(memorySource(file), graph);
  } catch (const Error& error) {
    return error.message.plain();
  }
  return "";
}

TEST(Payloads, NestedPayloadsPastFourGigabytesAreNeverRead) {
  const auto weights = std::make_shared<CountedZeros>(uint64_t{5} << 30);
  Payloads writer(routes);
  onnx::GraphProto written;
  written.add_node()->add_attribute()->mutable_g()->add_initializer()->set_raw_data(writer.add(weights));
  written.add_initializer()->set_raw_data(writer.add(memorySource("after")));

  Payloads reader(routes);
  onnx::GraphProto read;
  reader.parse(writer.serialize(written), read);
  EXPECT_EQ(reader.get(read.node(0).attribute(0).g().initializer(0).raw_data())->size(), weights->size());
  EXPECT_EQ(contentOf(reader.get(read.initializer(0).raw_data())), "after");
  EXPECT_LT(weights->bytesRead, 5 * 256);  // the read-ahead of the five messages around them
}

TEST(Payloads, WritesWhatProtobufWould) {
  const std::string weights(1000, 'w');
  Payloads payloads(routes);
  onnx::GraphProto graph;
  graph.set_name("main");
  graph.add_initializer()->set_raw_data(payloads.add(memorySource(weights)));
  const SourcePtr file = payloads.serialize(graph);
  graph.mutable_initializer(0)->set_raw_data(weights);
  EXPECT_EQ(contentOf(file), graph.SerializeAsString());
}

TEST(Payloads, JoinsPackedAndUnpackedFloats) {
  const std::string tag = "%";  // field 4, of four bytes
  Payloads payloads(routes);
  onnx::GraphProto graph;
  payloads.parse(
      memorySource(delimited(5, tag + "aaaa" + tag + "bbbb" + delimited(8, "name") + delimited(4, "ccccdddd"))), graph);
  EXPECT_EQ(contentOf(payloads.get(graph.initializer(0).float_data())), "aaaabbbbccccdddd");
  EXPECT_EQ(graph.initializer(0).name(), "name");
  EXPECT_EQ(payloads.get(graph.initializer(0).raw_data())->size(), 0);
}

TEST(Payloads, TellsTruncationFromDamage) {
  const std::string tensor = delimited(9, std::string(200, 'w'));
  const std::string file = delimited(5, tensor);
  for (size_t size = 1; size < file.size(); ++size)
    EXPECT_TRUE(errorFor(file.substr(0, size)).contains("truncated")) << size;
  EXPECT_TRUE(errorFor(delimited(5, tensor.substr(0, 50)) + file).contains("damaged"));
}

TEST(Payloads, LimitsNesting) {
  std::string graph;
  for (int depth = 0; depth < 1000; ++depth) graph = delimited(1, delimited(5, delimited(6, graph)));
  EXPECT_TRUE(errorFor(graph).contains("nested"));
}

TEST(Wire, LeadingFieldsMayRunPastTheHead) {
  const std::vector<WireField> fields = leadingFields(("\x08\x07" + delimited(7, std::string(500, 'g'))).substr(0, 20));
  ASSERT_EQ(fields.size(), 2);
  EXPECT_EQ(fields[1].number, 7);
  EXPECT_EQ(fields[1].end - fields[1].begin, 500);
  EXPECT_TRUE(leadingFields("{\"json\": 1}").empty());
}

}  // namespace
}  // namespace ferry::protobuf
