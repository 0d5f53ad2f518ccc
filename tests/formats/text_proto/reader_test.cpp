#include "formats/encodings/text_proto/reader.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "schema/tensorflow.pb.h"
#include "schema/tensorflow_fields.h"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

WireMessage wireOf(std::string_view source) {
  const auto read = source.starts_with('{') ? wireFromJson : wireFromText;
  return read(*memorySource(source), tensorflow_fields::NodeDef);
}

tf::NodeDef nodeOf(std::string_view source) {
  const SourcePtr bytes = wireOf(source).bytes;
  tf::NodeDef node;
  EXPECT_TRUE(node.ParseFromString(readString(*bytes, 0, bytes->size())));
  return node;
}

tf::AttrValue valueOf(const std::string& fields) { return nodeOf("attr { value {" + fields + "} }").attr(0).value(); }

std::string complaintAbout(std::string_view source) {
  try {
    wireOf(source);
  } catch (const Error& error) {
    return error.message.plain();
  }
  return "none";
}

TEST(TextProto, ReadsEverySpellingOfAMessageAlike) {
  const std::string plain = nodeOf(R"(name: "ab" input: "x" input: "y" attr { key: "k" })").SerializeAsString();
  for (const char* source : {"name:'a' \"b\", input: ['x', 'y']; attr: < key: 'k' >",
                             "\xEF\xBB\xBF# note\r\nname:\t'ab' # {\r\ninput:'x'\rinput:'y'\r\nattr [{key:'k'}]\r\n",
                             R"({"name": "ab", "op": null, "input": ["x", "y"], "attr": [{"key": "k"}]})"})
    EXPECT_EQ(nodeOf(source).SerializeAsString(), plain) << source;
}

TEST(TextProto, ReadsNumbers) {
  EXPECT_THAT(valueOf("list { i: [-9223372036854775808, 0x1F, 017, 0] }").list().i(),
              ElementsAre(INT64_MIN, 31, 15, 0));
  EXPECT_THAT(valueOf("list { f: [1, -.5f, 1e-3, -inf] }").list().f(), ElementsAre(1, -0.5, 1e-3F, -INFINITY));
  EXPECT_THAT(valueOf("list { b: [true, False, 1] }").list().b(), ElementsAre(true, false, true));
  EXPECT_THAT(valueOf("list { type: [DT_HALF, 3] }").list().type(), ElementsAre(tf::DT_HALF, tf::DT_INT32));
  EXPECT_THAT(valueOf("tensor { int_val: -2 double_val: 0.1 }").tensor().int_val(), ElementsAre(-2));
}

TEST(TextProto, ReadsEscapes) {
  EXPECT_EQ(valueOf(R"(s: "\000\3771\x41\n\\\"#")").s(), std::string("\0\3771A\n\\\"#", 8));
  EXPECT_EQ(nodeOf(R"({"name": "\u00e9\u20ac\ud83d\ude00\/"})").name(), "é€😀/");
}

TEST(TextProto, ReadsTheJsonMapping) {
  const tf::NodeDef node = nodeOf(R"({"attr": {"padding": {"s": "U0FNRQ=="}, "old": {"s": [72, 105]},
    "value": {"tensor": {"dtype": "DT_FLOAT", "tensorShape": {"dim": [{"size": "-1"}, {"size": 4.0}]}, "floatVal": ["NaN"]}}}})");
  EXPECT_EQ(node.attr(0).key(), "padding");
  EXPECT_EQ(node.attr(0).value().s(), "SAME");
  EXPECT_EQ(node.attr(1).value().s(), "Hi");
  EXPECT_EQ(node.attr(2).value().tensor().tensor_shape().dim(0).size(), -1);
  EXPECT_EQ(node.attr(2).value().tensor().tensor_shape().dim(1).size(), 4);
  EXPECT_TRUE(std::isnan(node.attr(2).value().tensor().float_val(0)));
}

TEST(TextProto, ReportsUnknownFields) {
  const WireMessage message = wireOf("attr {}\nattr { value {\n odd { a: [1, 2] b { c: 'x' } } } }\n[a.b/c.D] {}");
  ASSERT_EQ(message.unknownFields.size(), 2);
  EXPECT_EQ(message.unknownFields[0].path, "attr[1].value.odd");
  EXPECT_EQ(message.unknownFields[0].line, 3);
  EXPECT_EQ(message.unknownFields[1].path, "[a.b/c.D]");
  EXPECT_EQ(nodeOf(R"({"odd": [[1, {"a": null}], []], "op": "Add"})").op(), "Add");
}

TEST(TextProto, ErrorsNameTheLine) {
  EXPECT_EQ(complaintAbout("op: 'a'\r\nop: 'b'"), "line 2: op is given twice");
  EXPECT_EQ(complaintAbout("\n\nname: x"), "line 3: expected a string in quotes, but found x");
  EXPECT_EQ(complaintAbout("name: 'x\n'"), "line 1: a string has no closing quote");
  EXPECT_EQ(complaintAbout("attr {\n"), "line 2: the file ends where '}' should be");
  EXPECT_EQ(complaintAbout("}"), "line 1: expected the name of a field, but found }");
  EXPECT_EQ(complaintAbout("attr { value { type: DT_ODD } }"), "line 1: DT_ODD is not a value that type can have");
  EXPECT_THAT(complaintAbout("attr { value { tensor { int_val: 2147483648 } } }"), HasSubstr("not a value"));
  EXPECT_THAT(complaintAbout("attr { value { i: 1.5 } }"), HasSubstr("not a value"));
  EXPECT_THAT(complaintAbout(R"({"input": {"a": "b"}})"), HasSubstr("must be a list"));
}

TEST(TextProto, LimitsNesting) {
  std::string braces;
  for (int i = 0; i < 100000; ++i) braces += "a{";
  EXPECT_THAT(complaintAbout(braces), HasSubstr("nested more than"));
  EXPECT_THAT(complaintAbout("{\"a\":" + std::string(100000, '[')), HasSubstr("nested more than"));
}

TEST(TextProto, FindsTheFirstField) {
  EXPECT_EQ(firstTextField("# model\nlayer {"), "layer");
  EXPECT_EQ(firstTextField("plain words"), "");
  EXPECT_EQ(firstTextField(std::string_view("\n\0", 2)), "");
}

}  // namespace
}  // namespace ferry
