#include "api/samples/samples.h"

#include <algorithm>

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

bool fits(const Ints& shape, const Ints& declared) {
  return std::ranges::equal(shape, declared, [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; });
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
  for (const Ints& shape : readings)
    if (fits(shape, declared)) return array.reshaped(shape);
  badUsage("an array of shape ", array.shape(), " does not fit input ", input.name, ", which is ", input.type);
}

// By name if they are named after the inputs, else by position.
std::vector<Constant> arraysFor(const std::vector<ModelInput>& inputs, const std::vector<NamedArray>& arrays) {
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
  if (!chosen.empty() || arrays.size() != inputs.size())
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

// Whatever is wrong with a file of samples is the user's mistake, not the model's.
void blamingFile(const NamedFile& file, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    const ErrorCode code = error.blamesModel() ? ErrorCode::Usage : error.code;
    fail(code, "cannot take samples from ", file.name, ": ", error.message);
  }
}

// Adds those of the named files that hold samples, in the order of their names.
void addSamplesAmong(const FileSet& files, const std::string& folder, std::vector<std::string> names,
                     std::vector<NamedFile>& found) {
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const SourcePtr file = holdsSamples(name) ? files.open(folder.empty() ? name : text(folder, "/", name)) : nullptr;
    if (file) found.push_back({name, file});
  }
}

void addSamplesInZip(const NamedFile& file, std::vector<NamedFile>& found) {
  blamingFile(file, [&] {
    const zip::Archive archive(file.content);
    addSamplesAmong(archive, "", archive.names(), found);
  });
}

// The host lists a folder of samples with its subfolders.
std::vector<NamedFile> sampleFilesAt(const FileSet& files, const std::string& path) {
  std::vector<NamedFile> found;
  if (const SourcePtr content = files.open(path)) {
    const NamedFile file{path.substr(path.rfind('/') + 1), content};
    if (!hasExtension(path, ".zip")) return {file};
    addSamplesInZip(file, found);
    return found;
  }
  const std::vector<std::string> names = files.list(path);
  addSamplesAmong(files, path, names, found);
  for (const std::string& name : names) {
    const SourcePtr file = hasExtension(name, ".zip") ? files.open(text(path, "/", name)) : nullptr;
    if (file && zip::isArchive(*file)) addSamplesInZip({name, file}, found);
  }
  return found;
}

// Reads samples by file, and keeps the arrays of one file at a time.
class SampleReader {
 public:
  SampleReader(std::vector<ModelInput> inputs, PixelScale pixels, bool splitsBatches)
      : inputs_(std::move(inputs)), pixels_(std::move(pixels)), splitsBatches_(splitsBatches) {}

  void add(const NamedFile& file) {
    files_.push_back(file);
    starts_.push_back(count_);
    blamingFile(file, [&] {
      if (isImage(file.name) && inputs_.size() != 1)
        badUsage("an image serves a model with one input; give an .npz file");
      count_ += isImage(file.name) ? 1 : openArrays(file);
    });
  }

  size_t count() const { return count_; }

  std::vector<Tensor> load(size_t index) {
    const size_t number = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    const NamedFile& file = files_[number];
    const auto row = static_cast<int64_t>(index - starts_[number]);
    std::vector<Tensor> sample;
    blamingFile(file, [&] {
      if (isImage(file.name)) return sample.push_back(imageFor(inputs_[0], *file.content, pixels_));
      if (open_ != file.content) openArrays(file);
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const Constant& array = arrays_[i];
        const int64_t begin = array.shape()[0] == 1 ? 0 : row;
        const Ints shape(array.shape().begin() + 1, array.shape().end());
        sample.push_back(asElement(array.rows(begin, begin + 1).load().reshaped(shape), inputs_[i]));
      }
    });
    return sample;
  }

 private:
  // Gives the file's number of samples. An array with a single one, such as a sample rate, serves them all.
  size_t openArrays(const NamedFile& file) {
    arrays_ = arraysFor(inputs_, readArrays(file.content));
    int64_t count = 1;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      arrays_[i] = stacked(arrays_[i], inputs_[i], splitsBatches_);
      const int64_t own = arrays_[i].shape()[0];
      if (own != 1 && count != 1 && own != count)
        badUsage("it has ", own, " samples for input ", inputs_[i].name, " and ", count, " for another");
      if (own != 1) count = own;
    }
    open_ = file.content;
    return memorySize(count);
  }

  std::vector<ModelInput> inputs_;
  PixelScale pixels_;
  bool splitsBatches_;
  std::vector<NamedFile> files_;
  std::vector<size_t> starts_;  // each file's first sample
  size_t count_ = 0;
  SourcePtr open_;
  std::vector<Constant> arrays_;
};

}  // namespace

bool holdsSamples(const std::string& path) {
  const bool isHidden = path.substr(path.rfind('/') + 1).starts_with('.');
  return !isHidden && (isImage(path) || hasExtension(path, ".npy") || hasExtension(path, ".npz"));
}

Samples openSamples(const FileSet& files, const std::string& path, const std::vector<ModelInput>& inputs,
                    const PixelScale& pixels, bool splitsBatches) {
  const auto reader = std::make_shared<SampleReader>(inputs, pixels, splitsBatches);
  for (const NamedFile& file : sampleFilesAt(files, path)) reader->add(file);
  if (reader->count() == 0)
    badUsage("there are no samples: give an .npy or .npz file, or a folder or zip of those or of PNG and JPEG images");
  return {reader->count(), [reader](size_t index) { return reader->load(index); }};
}

}  // namespace ferry
