#include "api/detection.h"

#include <algorithm>

#include "api/foreign_files.h"
#include "base/error.h"
#include "tables/formats.h"

namespace ferry {
namespace {

// The likeliest first.
std::vector<const Format*> formatsOf(const ModelFile& file) {
  std::vector<const Format*> possible;
  for (const Format& format : allFormats()) {
    const Recognition recognition = format.recognise ? format.recognise(file) : Recognition::No;
    if (recognition == Recognition::Surely) return {&format};
    if (recognition == Recognition::Perhaps)
      possible.insert(file.name().ends_with(format.extension) ? possible.begin() : possible.end(), &format);
  }
  return possible;
}

OpenModel read(const ModelFile& file, const std::vector<const Format*>& formats, const ImportOptions& options) {
  std::optional<Error> firstError;
  for (const Format* format : formats) {
    try {
      ListedModel listed = format->read(file, options);
      if (listed.signatures.empty()) invalid("it holds no graph");
      return {format, std::move(listed), file.bytesOpened()};
    } catch (const Error& error) {
      if (error.code != ErrorCode::InvalidModel) throw;
      if (!firstError)
        firstError.emplace(error.code, message("this is not a sound ", format->title, " model: ", error.message));
    }
  }
  if (firstError) throw Error(*firstError);
  std::vector<std::string> titles;
  for (const Format& format : allFormats())
    if (format.read) titles.emplace_back(format.title);
  fail(ErrorCode::UnknownFormat, "this is not a model in a format that we read: ", enumerate(titles));
}

OpenModel openFolder(const FileSet& files, const ModelFile& folder, const ImportOptions& options) {
  // Weights can look like anything, so a model's own extension settles it where there is one.
  std::vector<std::string> named;
  std::vector<std::string> others;
  std::optional<std::string> advice;
  for (const std::string& entry : folder.list()) {
    const ModelFile file(files, folder.name().empty() ? entry : text(folder.name(), "/", entry));
    const std::optional<std::string> foreign = adviceOnForeignFile(file);
    if (!advice) advice = foreign;
    const std::vector<const Format*> formats = foreign ? std::vector<const Format*>() : formatsOf(file);
    if (!formats.empty()) (entry.ends_with(formats[0]->extension) ? named : others).push_back(file.name());
  }
  const std::vector<std::string>& models = named.empty() ? others : named;
  if (models.size() > 1) badUsage("there are several models here; name one of ", enumerate(models));
  if (models.size() == 1) return openModel(files, models[0], options);
  if (advice) fail(ErrorCode::UnknownFormat, *advice);
  return read(folder, {}, options);
}

}  // namespace

const std::vector<Format>& allFormats() {
  static const std::vector<Format> formats = everyFormat();
  return formats;
}

const Format& formatNamed(const std::string& name, bool forWriting) {
  std::vector<std::string> choices;
  for (const Format& format : allFormats()) {
    if (forWriting && !format.writer) continue;
    if (format.name == name) return format;
    choices.emplace_back(format.name);
  }
  badUsage(name.empty() ? "no format is given" : text("we cannot ", forWriting ? "write " : "read ", name),
           "; choose one of ", enumerate(choices));
}

OpenModel openModel(const FileSet& files, const std::string& name, const ImportOptions& options) {
  const ModelFile file(files, name);
  if (!file.isFolder())
    if (const std::optional<std::string> advice = adviceOnForeignFile(file)) fail(ErrorCode::UnknownFormat, *advice);
  const std::vector<const Format*> formats = formatsOf(file);
  return file.isFolder() && formats.empty() ? openFolder(files, file, options) : read(file, formats, options);
}

}  // namespace ferry
