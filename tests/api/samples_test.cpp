#include "api/samples/samples.h"

#include <map>

#include "base/text.h"
#include "base/zip/records.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_literals;

struct Folder : FileSet {
  std::map<std::string, std::string> files;

  SourcePtr open(const std::string& name) const override {
    return files.contains(name) ? memorySource(files.at(name)) : nullptr;
  }
  std::vector<std::string> list(const std::string& folder) const override {
    std::vector<std::string> names;
    for (const auto& [name, content] : files) names.push_back(name);
    return folder.empty() ? names : std::vector<std::string>();
  }
};

std::string littleEndian(uint64_t number, size_t width) { return std::string(reinterpret_cast<char*>(&number), width); }

std::string npy(const std::string& description, const std::string& shape, const std::string& data,
                bool fortran = false) {
  const std::string header = text("{'descr': '", description, "', 'fortran_order': ", fortran ? "True" : "False",
                                  ", 'shape': (", shape, "), }\n");
  return "\x93NUMPY\1\0"s + littleEndian(header.size(), 2) + header + data;
}

// One block that is not compressed.
std::string deflated(const std::string& data) {
  return "\1" + littleEndian(data.size(), 2) + littleEndian(~data.size(), 2) + data;
}

// Deflated, with the sizes in zip64 fields.
std::string npz(const std::vector<std::pair<std::string, std::string>>& arrays) {
  std::string files;
  std::string directory;
  for (const auto& [stem, content] : arrays) {
    const std::string name = stem + ".npy";
    const std::string wide = "\1\0\20\0"s + littleEndian(content.size(), 8) + littleEndian(deflated(content).size(), 8);
    directory += "PK\1\2" + std::string(6, 0) + "\10" + std::string(5, 0) +
                 littleEndian(zip::checksumOf(std::as_bytes(std::span(content))), 4) + std::string(8, '\xFF') +
                 littleEndian(name.size(), 2) + littleEndian(wide.size(), 2) + std::string(10, 0) +
                 littleEndian(files.size(), 4) + name + wide;
    files += "PK\3\4" + std::string(22, 0) + littleEndian(name.size(), 4) + name + deflated(content);
  }
  return files + directory + "PK\5\6" + std::string(8, 0) + littleEndian(directory.size(), 4) +
         littleEndian(files.size(), 6);
}

// One row of RGB pixels. The decoder ignores checksums.
std::string png(const std::string& pixels) {
  const auto chunk = [](const std::string& kind, const std::string& data) {
    return "\0\0\0"s + char(data.size()) + kind + data + "sums";
  };
  return "\x89PNG\r\n\x1A\n" + chunk("IHDR", "\0\0\0"s + char(pixels.size() / 3) + "\0\0\0\1\10\2\0\0\0"s) +
         chunk("IDAT", "\x78\1" + deflated('\0' + pixels) + "sums") + chunk("IEND", "");
}

ModelInput input(const Element& element, const Ints& shape, const std::string& name = "x") {
  Shape dims;
  for (const int64_t size : shape) dims.push_back(size < 0 ? Dim::symbol("n") : Dim(size));
  return {name, Type(element, dims)};
}

// Each sample as text: the stored values of each input.
std::vector<std::string> read(const std::map<std::string, std::string>& files, const std::vector<ModelInput>& inputs,
                              const PixelScale& pixels = {}, bool splitsBatches = false) {
  Folder folder;
  folder.files = files;
  const Samples samples =
      openSamples(folder, files.size() == 1 ? files.begin()->first : "", inputs, pixels, splitsBatches);
  std::vector<std::string> all(samples.count);
  for (size_t i = 0; i < samples.count; ++i) {
    const std::vector<Tensor> sample = samples.load(i);
    for (size_t j = 0; j < sample.size(); ++j) {
      EXPECT_EQ(sample[j].element(), inputs[j].type.element);
      all[i] += text(sample[j].shape(), sample[j].ints());
    }
  }
  return all;
}

const std::string fourByOne = npy("|u1", "4, 1", "\1\2\3\4");

TEST(Samples, AnArrayHoldsOneSampleOrSeveral) {
  EXPECT_THAT(read({{"a.npy", fourByOne}}, {input(DType::Float32, {4, 1})}), ElementsAre("[4,1][1,2,3,4]"));
  EXPECT_THAT(read({{"a.npy", fourByOne}}, {input(DType::Int32, {2, 1})}), ElementsAre("[2,1][1,2]", "[2,1][3,4]"));
  EXPECT_THAT(read({{"a.npy", fourByOne}}, {input(DType::UInt8, {1, 4, 1})}), ElementsAre("[1,4,1][1,2,3,4]"));
  EXPECT_THAT(read({{"a.npy", fourByOne}}, {input(DType::UInt8, {-1, 1})}), ElementsAre("[4,1][1,2,3,4]"));
  EXPECT_EQ(read({{"a.npy", fourByOne}}, {input(DType::UInt8, {-1, 1})}, {}, true).at(3), "[1,1][4]");
  EXPECT_THAT(read({{"a.npy", npy("|u1", "2, 1, 2", "\1\2\3\4")}}, {input(DType::UInt8, {1, 2})}),
              ElementsAre("[1,2][1,2]", "[1,2][3,4]"));
}

TEST(Samples, ByteOrderAndFortranOrderAreUndone) {
  const std::string file = npy(">i2", "2, 3", "\0\1\0\4\0\2\0\5\0\3\1\0"s, true);
  EXPECT_THAT(read({{"a.npy", file}}, {input(DType::Int16, {2, 3})}), ElementsAre("[2,3][1,2,3,4,5,256]"));
}

TEST(Samples, FloatsAreQuantizedAndStoredValuesAreKept) {
  const ModelInput quantized = input(Element(DType::Int8, {{0.5}, {10}}), {1});
  const std::string two = npy("<f4", "1,", "\0\0\0\x40"s);
  EXPECT_THAT(read({{"a.npy", two}, {"b.npy", npy("|i1", "1,", "\2")}, {"notes.txt", ""}}, {quantized}),
              ElementsAre("[1][14]", "[1][2]"));
}

TEST(Samples, AnArchiveBindsByNameOrElseByPosition) {
  const std::vector<ModelInput> inputs = {input(DType::UInt8, {2, 1}), input(DType::Int64, {}, "rate")};
  const std::string rate = npy("|u1", "", "\7");
  for (const std::string& file :
       {npz({{"rate", rate}, {"spare", rate}, {"x", fourByOne}}), npz({{"arr_0", fourByOne}, {"arr_1", rate}})})
    EXPECT_THAT(read({{"a.npz", file}}, inputs), ElementsAre("[2,1][1,2][][7]", "[2,1][3,4][][7]"));
  EXPECT_THAT(errorOf([&] { read({{"a.npz", npz({{"rate", rate}, {"y", fourByOne}})}}, inputs); }),
              HasSubstr("a.npz: it has no array for x"));
}

TEST(Samples, ImagesAreScaledResizedAndLaidOut) {
  const std::map<std::string, std::string> files = {{"a.PNG", png("\12\24\36\36\50\62")}};  // 10 20 30, 30 40 50
  EXPECT_THAT(read(files, {input(DType::UInt8, {-1, -1, -1, 3})}), ElementsAre("[1,1,2,3][10,20,30,30,40,50]"));
  EXPECT_THAT(read(files, {input(DType::Float32, {1, 3, 1, 2})}, {{10, 0, 0}, {10}}),
              ElementsAre("[1,3,1,2][0,2,2,4,3,5]"));
  ModelInput onePixel = input(DType::UInt8, {2, 1, 1, 3});
  onePixel.imageLayout = Layout::ChannelsLast;
  EXPECT_THAT(read(files, {onePixel}), ElementsAre("[2,1,1,3][20,30,40,20,30,40]"));
  EXPECT_THAT(errorOf([&] { read(files, {input(DType::Float32, {1, 3, 2, 2})}); }), HasSubstr("mean and std"));
  EXPECT_THAT(errorOf([&] { read(files, {input(DType::UInt8, {1, 3, 2, 3})}); }), HasSubstr("where its channels are"));
}

TEST(Samples, WhatDoesNotFitIsNamed) {
  const auto errorFor = [](const std::string& file) {
    return errorOf([&] { read({{"a.npy", file}}, {input(DType::UInt8, {3})}); });
  };
  EXPECT_THAT(errorFor(fourByOne), HasSubstr("a.npy: an array of shape [4,1] does not fit input x"));
  EXPECT_THAT(errorFor(npy("|i1", "3,", "\1\2\xFF")), HasSubstr("int8 values do not fit"));
  EXPECT_THAT(errorFor(npy("<U3", "3,", "")), HasSubstr("not plain numbers"));
  EXPECT_THAT(errorFor(npy("|u1", "99999999999999999999,", "")), HasSubstr("bad size"));
  EXPECT_THAT(errorOf([] { read({}, {input(DType::UInt8, {3})}); }), HasSubstr("no samples"));
}

TEST(Samples, EveryTruncationIsAnError) {
  for (const std::string& file : {fourByOne, npz({{"x", fourByOne}})})
    for (size_t size = 0; size < file.size(); ++size)
      EXPECT_THAT(errorOf([&] { read({{"a", file.substr(0, size)}}, {input(DType::UInt8, {4, 1})}); }),
                  HasSubstr("cannot take samples"));
}

}  // namespace
}  // namespace ferry
