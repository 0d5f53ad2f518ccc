#include "api/samples/numpy.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/zip/archive.h"

namespace ferry {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view valueOf(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) invalid("its header has no ", key);
  const size_t end = header.find_first_of(header[start] == '(' ? ")" : ",}", start);
  return header.substr(start, end - start);
}

Ints numbersIn(std::string_view list) {
  Ints numbers;
  const char* end = list.data() + list.size();
  const auto startsNumber = [](char c) { return c == '-' || (c >= '0' && c <= '9'); };
  for (const char* at = std::find_if(list.data(), end, startsNumber); at != end;) {
    const auto [after, error] = std::from_chars(at, end, numbers.emplace_back());
    if (error != std::errc() || numbers.back() < 0) invalid("its header holds a bad size");
    at = std::find_if(after, end, startsNumber);
  }
  return numbers;
}

// Such as '<f4': the byte order, the kind and the size.
DType dtypeOf(std::string_view description) {
  const Ints sizes = numbersIn(description);
  const char kind = description.size() > 2 ? description[2] : ' ';
  const int64_t bits = sizes.size() == 1 && sizes[0] <= 8 ? 8 * sizes[0] : 0;
  std::optional<DType> dtype;
  if (kind == 'f') dtype = dtypeNamed(text("float", bits));
  if (kind == 'i') dtype = dtypeNamed(text("int", bits));
  if (kind == 'u') dtype = dtypeNamed(text("uint", bits));
  if (kind == 'b' && bits == 8) dtype = DType::Bool;
  if (!dtype) invalid("its elements are ", description, ", not plain numbers");
  return *dtype;
}

Constant withBytesSwapped(const Constant& array) {
  const Constant flat = array.reshaped({array.count()});
  const auto rows = [flat](int64_t begin, int64_t end) {
    const Tensor stored = flat.rows(begin, end).load();
    const int64_t size = byteSize(flat.dtype());
    const Tensor bytes = stored.relabelled(DType::UInt8, {end - begin, size});
    return viewed(bytes, bytes.shape(), {{size, -1}, size - 1}).relabelled(flat.dtype(), stored.shape());
  };
  return Constant::computed(flat.element(), flat.shape(), rows).reshaped(array.shape());
}

Constant readNpy(const SourcePtr& file) {
  const std::string start = readString(*file, 0, std::min<uint64_t>(file->size(), 12));
  if (start.size() < 12 || !start.starts_with(magic)) invalid("it is not a NumPy file");
  const size_t sizeWidth = start[magic.size()] == 1 ? 2 : 4;
  const uint64_t headerSize = zip::numberAt(start, 8, sizeWidth);
  const std::string header = readString(*file, 8 + sizeWidth, headerSize);

  const std::string_view description = valueOf(header, "descr");
  const DType dtype = dtypeOf(description);
  Ints shape = numbersIn(valueOf(header, "shape"));
  if (std::ssize(shape) > maximumRank) invalid("it has more than ", maximumRank, " axes");
  Ints order = sequence(0, std::ssize(shape));
  if (valueOf(header, "fortran_order").starts_with("True")) std::ranges::reverse(order);

  const int64_t size = product({product(shape), byteSize(dtype)});
  const Constant stored(dtype, permuted(shape, order), rangeOf(file, 8 + sizeWidth + headerSize, size));
  return (description[1] == '>' ? withBytesSwapped(stored) : stored).transposed(order);
}

}  // namespace

std::vector<NamedArray> readArrays(const SourcePtr& file) {
  if (!zip::isArchive(*file)) return {{"", readNpy(file)}};
  constexpr std::string_view extension = ".npy";
  const zip::Archive archive(file);
  std::vector<NamedArray> arrays;
  for (const std::string& name : archive.names()) {
    if (!name.ends_with(extension)) invalid("it holds ", name, ", which is not a NumPy array");
    arrays.push_back({name.substr(0, name.size() - extension.size()), readNpy(archive.open(name))});
  }
  return arrays;
}

}  // namespace ferry
