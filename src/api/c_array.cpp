#include "api/c_array.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/plan.h"
#include "base/words.h"

namespace ferry {
namespace {

// "0x1f," for each byte, and a line break after every sixteenth.
class HexText final : public Source {
 public:
  explicit HexText(SourcePtr bytes) : bytes_(std::move(bytes)) {}

  uint64_t size() const override { return bytes_->size() * width; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    constexpr std::string_view digits = "0123456789abcdef";
    uint64_t index = offset / width;
    std::string spelled;
    for (const std::byte byte : readBytes(*bytes_, index, ((offset + out.size() + width - 1) / width) - index)) {
      const auto number = std::to_integer<size_t>(byte);
      spelled += {'0', 'x', digits[number / 16], digits[number % 16], ',', ++index % 16 == 0 ? '\n' : ' '};
    }
    std::copy_n(std::as_bytes(std::span(spelled)).subspan(offset % width).begin(), out.size(), out.begin());
  }

 private:
  static constexpr uint64_t width = 6;
  SourcePtr bytes_;
};

}  // namespace

void embedIfNamedAsSource(Written& written) {
  NamedFile& file = written.files[0];
  const size_t dot = file.name.rfind('.');
  const std::string extension = dot == std::string::npos ? "" : file.name.substr(dot + 1);
  const bool isHeader = hasWord("h hpp", extension);
  if (!isHeader && !hasWord("c cc cpp", extension)) return;
  if (written.files.size() > 1)
    fail(ErrorCode::TooLarge, "a model with its weights in another file cannot become one C array");

  std::string name = "g_" + file.name.substr(0, dot);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  const std::string data = text("const unsigned char ", name, "_data[]");
  const std::string size = text("const unsigned int ", name, "_size");
  const std::string linkage = isHeader ? "static " : "";
  auto source = std::make_shared<Plan>();
  source->append(isHeader ? "#pragma once\n" : "");
  source->append("#ifndef __cplusplus\n#include <stdalign.h>\n#endif\n\n");
  if (!isHeader) source->append(text("alignas(16) extern ", data, ";\nextern ", size, ";\n\n"));
  source->append(text(linkage, size, " = ", file.content->size(), ";\nalignas(16) ", linkage, data, " = {\n"));
  source->append(std::make_shared<HexText>(file.content));
  source->append("};\n");
  file.content = source;
}

}  // namespace ferry
