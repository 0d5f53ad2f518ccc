#include "api/samples/samples.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "api/samples/codecs.h"
#include "api/samples/images.h"
#include "api/samples/numpy.h"
#include "base/error.h"
#include "base/words.h"
#include "base/zip/archive.h"

namespace ferry {
namespace {

bool isImage(const std::string& name) {
  return hasExtension(name, ".png") || hasExtension(name, ".jpg") || hasExtension(name, ".jpeg");
}

bool isHidden(const std::string& path) { return path.starts_with('.') || path.contains("/."); }

bool fits(const Ints& shape, const Ints& declared) {
  return std::ranges::equal(shape, declared, [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; });
}

// A flat array as whole samples, or as one that settles the only dynamic axis besides the batch.
Ints unflattened(int64_t count, Ints declared) {
  if (declared[0] < 0) declared[0] = 1;
  const auto dynamic = std::ranges::find(declared, -1);
  const bool isOne = dynamic != declared.end();
  if (isOne) *dynamic = 1;
  if (contains(declared, -1) || contains(declared, 0) || count % product(declared) != 0) return {};
  const int64_t repeats = count / product(declared);
  if (isOne) *dynamic = repeats;
  return joined(Ints{isOne ? 1 : repeats}, declared);
}

// The array with a first axis that counts samples.
Constant stacked(const Constant& array, const ModelInput& input, bool splitsBatches) {
  const auto behind = [&](const Ints& front, size_t skipped) {
    Ints shape = front;
    shape.insert(shape.end(), array.shape().begin() + static_cast<ptrdiff_t>(skipped), array.shape().end());
    return shape;
  };
  if (!input.type.isRanked()) return array.reshaped(behind({1}, 0));
  Ints declared = sizesOr(input.type.shape(), -1);
  const int64_t rows = array.shape().empty() ? 0 : array.shape()[0];
  int64_t batch = declared.empty() ? 0 : declared[0];
  if (batch < 0 && splitsBatches) batch = 1;
  declared.insert(declared.begin(), -1);

  // In turn: whole batches one after another, one sample, several samples, and one without its batch axis.
  std::vector<Ints> readings = {behind({1}, 0), array.shape(), behind({1, 1}, 0)};
  if (batch > 0 && rows > 0 && rows % batch == 0) readings.insert(readings.begin(), behind({rows / batch, batch}, 1));
  if (array.shape().size() == 1 && input.type.rank() > 1)
    readings.push_back(unflattened(rows, sizesOr(input.type.shape(), -1)));
  for (const Ints& shape : readings)
    if (fits(shape, declared)) return array.reshaped(shape);
  badUsage("an array of shape ", array.shape(), " does not fit input ", input.name, ", which is ", input.type);
}

// By name if they are named after the inputs, else by position.
std::vector<Constant> arraysFor(const std::vector<ModelInput>& inputs, const std::vector<NamedArray>& arrays,
                                bool mayBindByPosition) {
  std::vector<Constant> chosen;
  std::vector<std::string> lacking;
  for (const ModelInput& input : inputs) {
    const auto found = std::ranges::find(arrays, input.name, &NamedArray::name);
    if (found == arrays.end())
      lacking.push_back(input.name);
    else
      chosen.push_back(found->array);
  }
  if (lacking.empty()) return chosen;
  if (!mayBindByPosition || !chosen.empty() || arrays.size() != inputs.size())
    badUsage("it has no array for ", enumerate(lacking), "; give an .npz file with an array named after each input");
  for (const NamedArray& named : arrays) chosen.push_back(named.array);
  return chosen;
}

// Values of the input's own dtype are its stored ones. Floats are real numbers.
Tensor asElement(const Tensor& given, const ModelInput& input) {
  const Element& element = input.type.element;
  if (given.dtype() == element.dtype) return given.relabelled(element, given.shape());
  if (isFloat(element.dtype) || (element.isQuantized() && isFloat(given.dtype()))) return given.converted(element);
  const Tensor stored = given.converted(element.dtype);
  if (stored.reals() != given.reals())
    badUsage("its ", given.dtype(), " values do not fit input ", input.name, ", which is ", input.type);
  return stored.relabelled(element, given.shape());
}

void refuseNan(const Tensor& tensor, const ModelInput& input, int64_t sample) {
  if (!input.refusesNan || !isFloat(tensor.dtype())) return;
  const Tensor reals = tensor.converted(DType::Float32);
  const auto found = std::ranges::find_if(reals.as<float>(), [](float value) { return std::isnan(value); });
  if (found == reals.as<float>().end()) return;
  Ints place = denseStrides(tensor.shape());
  for (size_t axis = 0; axis < place.size(); ++axis)
    place[axis] = (found - reals.as<float>().begin()) / place[axis] % tensor.shape()[axis];
  badUsage("its sample ", sample, " has a NaN at ", place, " of input ", input.name);
}

// Whatever is wrong with a file of samples is the user's mistake, not the model's.
void blamingFile(const std::string& name, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    const ErrorCode code = error.blamesModel() ? ErrorCode::Usage : error.code;
    fail(code, "cannot take samples from ", name, ": ", error.message);
  }
}

struct Found {
  std::vector<NamedFile> files;  // in the order of their names
  std::vector<std::string> skipped;
};

// Archives within archives are not opened.
void addSamplesAmong(const FileSet& files, const std::string& folder, std::vector<std::string> names, bool opensZips,
                     Found& found);

void addSamplesInZip(const NamedFile& file, Found& found) {
  blamingFile(file.name, [&] {
    const zip::Archive archive(file.content);
    addSamplesAmong(archive, "", archive.names(), /*opensZips=*/false, found);
  });
}

void addSamplesAmong(const FileSet& files, const std::string& folder, std::vector<std::string> names, bool opensZips,
                     Found& found) {
  std::ranges::sort(names);
  for (const std::string& name : names) {
    if (isHidden(name) || name.ends_with('/')) continue;
    const bool isWanted = holdsSamples(name) || (opensZips && hasExtension(name, ".zip"));
    const SourcePtr file = isWanted ? files.open(folder.empty() ? name : text(folder, "/", name)) : nullptr;
    if (file && holdsSamples(name))
      found.files.push_back({name, file});
    else if (file && zip::isArchive(*file))
      addSamplesInZip({name, file}, found);
    else
      found.skipped.push_back(name);
  }
}

Found sampleFilesAt(const FileSet& files, const std::string& path) {
  const NamedFile file{path.substr(path.rfind('/') + 1), files.open(path)};
  Found found;
  if (!file.content)
    addSamplesAmong(files, path, files.list(path), /*opensZips=*/true, found);
  else if (hasExtension(path, ".zip"))
    addSamplesInZip(file, found);
  else
    found.files.push_back(file);
  return found;
}

// The name of the input that an .npy file is for. As in a URL, %2F stands for a slash.
std::string inputNameOf(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  name.resize(name.rfind('.'));
  for (size_t at = name.find('%'); at != std::string::npos && at + 3 <= name.size(); at = name.find('%', at + 1)) {
    uint8_t code = 0;
    const char* end = name.data() + at + 3;
    if (std::from_chars(end - 2, end, code, 16).ptr == end) name.replace(at, 3, 1, static_cast<char>(code));
  }
  return name;
}

// The files that give samples together: one, or a folder's .npy files for the inputs of a model that has several.
struct Group {
  std::string name;
  std::vector<NamedFile> files;
  bool isFolder = false;
};

std::vector<Group> grouped(const std::vector<NamedFile>& files, size_t inputCount) {
  std::vector<Group> groups;
  std::map<std::string, size_t> groupOfFolder;
  for (const NamedFile& file : files) {
    if (inputCount == 1 || !hasExtension(file.name, ".npy")) {
      groups.push_back({file.name, {file}});
      continue;
    }
    const auto [place, isNew] = groupOfFolder.try_emplace(file.name.substr(0, file.name.rfind('/') + 1), groups.size());
    if (isNew) groups.push_back({file.name, {}, true});
    groups[place->second].files.push_back(file);
  }
  return groups;
}

// Keeps the arrays of one group at a time.
class SampleReader {
 public:
  SampleReader(std::vector<ModelInput> inputs, PixelScale pixels, bool splitsBatches)
      : inputs_(std::move(inputs)), pixels_(std::move(pixels)), splitsBatches_(splitsBatches) {}

  void add(const Group& group) {
    groups_.push_back(group);
    starts_.push_back(count_);
    blamingFile(group.name, [&] {
      if (!isImage(group.name)) {
        count_ += openArrays(groups_.size() - 1);
        return;
      }
      if (inputs_.size() != 1) badUsage("an image serves a model with one input; give an .npz file");
      readImageHeader(group.files[0].content);  // so that a bad file shows before the work starts
      ++count_;
    });
  }

  size_t count() const { return count_; }

  std::vector<Tensor> load(size_t index) {
    const size_t number = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    const Group& group = groups_[number];
    const auto row = static_cast<int64_t>(index - starts_[number]);
    std::vector<Tensor> sample;
    blamingFile(group.name, [&] {
      if (isImage(group.name)) return sample.push_back(imageFor(inputs_[0], group.files[0].content, pixels_));
      if (open_ != number) openArrays(number);
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const Constant& array = arrays_[i];
        const int64_t begin = array.shape()[0] == 1 ? 0 : row;
        const Tensor given =
            array.rows(begin, begin + 1).load().reshaped({array.shape().begin() + 1, array.shape().end()});
        refuseNan(given, inputs_[i], begin);
        sample.push_back(asElement(given, inputs_[i]));
      }
    });
    return sample;
  }

 private:
  static std::vector<NamedArray> arraysOf(const Group& group) {
    if (!group.isFolder) return readArrays(group.files[0].content);
    std::vector<NamedArray> arrays;
    for (const NamedFile& file : group.files)
      for (const NamedArray& only : readArrays(file.content)) arrays.push_back({inputNameOf(file.name), only.array});
    return arrays;
  }

  // Gives the group's number of samples. An array with a single one, such as a sample rate, serves them all.
  size_t openArrays(size_t number) {
    const Group& group = groups_[number];
    arrays_ = arraysFor(inputs_, arraysOf(group), /*mayBindByPosition=*/!group.isFolder);
    int64_t count = 1;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      arrays_[i] = stacked(arrays_[i], inputs_[i], splitsBatches_);
      const int64_t own = arrays_[i].shape()[0];
      if (own != 1 && count != 1 && own != count)
        badUsage("it has ", own, " samples for input ", inputs_[i].name, " and ", count, " for another");
      if (own != 1) count = own;
    }
    open_ = number;
    return memorySize(count);
  }

  std::vector<ModelInput> inputs_;
  PixelScale pixels_;
  bool splitsBatches_;
  std::vector<Group> groups_;
  std::vector<size_t> starts_;  // each group's first sample
  size_t count_ = 0;
  std::optional<size_t> open_;
  std::vector<Constant> arrays_;
};

}  // namespace

bool holdsSamples(const std::string& path) {
  return !isHidden(path) && (isImage(path) || hasExtension(path, ".npy") || hasExtension(path, ".npz"));
}

Samples openSamples(const FileSet& files, const std::string& path, const std::vector<ModelInput>& inputs,
                    const PixelScale& pixels, bool splitsBatches) {
  const auto reader = std::make_shared<SampleReader>(inputs, pixels, splitsBatches);
  const Found found = sampleFilesAt(files, path);
  for (const Group& group : grouped(found.files, inputs.size())) reader->add(group);
  if (reader->count() == 0)
    badUsage("there are no samples", found.skipped.empty() ? "" : " among ", enumerate(found.skipped, 3),
             ": give an .npy or .npz file, or a folder or zip of those or of PNG and JPEG images");
  return {reader->count(), [reader](size_t index) { return reader->load(index); }, {found.files.size(), found.skipped}};
}

}  // namespace ferry
