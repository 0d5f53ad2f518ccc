#include "api/survey.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "api/samples/samples.h"
#include "base/words.h"
#include "base/zip/archive.h"

namespace ferry {
namespace {

class WatchedFiles final : public FileSet {
 public:
  explicit WatchedFiles(const FileSet& files) : files_(files) {}

  SourcePtr open(const std::string& name) const override {
    SourcePtr file = files_.open(name);
    if (file) opened_.insert(name);
    return file;
  }
  std::vector<std::string> list(const std::string& folder) const override { return files_.list(folder); }

  std::vector<std::string> opened() const { return {opened_.begin(), opened_.end()}; }

 private:
  const FileSet& files_;
  mutable std::set<std::string> opened_;
};

// Only its reader knows which files a model is made of.
void readParts(Survey& survey, const FileSet& files, const std::string& entry) {
  const WatchedFiles watched(files);
  Survey::Parts& parts = survey.model.emplace(entry);
  survey.problem.reset();
  try {
    parts.wanted = openModel(watched, entry, {}).wanted;
  } catch (const MissingFiles& error) {
    parts.missing = error.names;
  } catch (const Error& error) {
    survey.problem.emplace(error.code, entry.empty() ? error.message : message(entry, ": ", error.message));
  }
  parts.files = watched.opened();
}

bool isDamagedOrForeign(const Survey& survey) {
  return survey.problem &&
         (survey.problem->code == ErrorCode::InvalidModel || survey.problem->code == ErrorCode::UnknownFormat);
}

// Weights can start as a model does, so a file without its format's extension has to be read to count.
void findModelsOrProblem(Survey& survey, const FileSet& files, const std::vector<std::string>& names) {
  LikelyModels likely{};
  try {
    likely = findModels(files, names);
  } catch (const Error& error) {
    survey.problem = error;
    if (names.size() == 1) likely.names = names;  // read as the command line would, and with its message
  }
  for (const std::string& name : likely.names) {
    Survey trial;
    if (!likely.haveTheirExtensions) readParts(trial, files, name);
    if (isDamagedOrForeign(trial))
      survey.problem = trial.problem;
    else
      survey.models.push_back(name);
  }
  if (!survey.models.empty()) survey.problem.reset();
}

bool isZipOfSamples(const FileSet& files, const std::string& name) {
  if (!hasExtension(name, ".zip")) return false;
  try {
    return std::ranges::any_of(zip::Archive(files.open(name)).names(), holdsSamples);
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return false;
  }
}

bool holdsLabels(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto isInName = [&](const std::string& word) { return name.contains(word); };
  return name.ends_with(".names") ||
         (name.ends_with(".txt") && std::ranges::any_of(splitAt(' ', "label class synset categories"), isInName));
}

}  // namespace

Survey surveyFiles(const FileSet& files, const std::vector<std::string>& names,
                   const std::optional<std::string>& entry) {
  Survey survey;
  findModelsOrProblem(survey, files, names);
  // The other half of a pair may be the likelier model, and is still not the one that was asked for.
  if (entry && (std::ranges::count(survey.models, *entry) > 0 || std::ranges::count(names, *entry) > 0))
    readParts(survey, files, *entry);
  else if (survey.models.size() == 1)
    readParts(survey, files, survey.models[0]);

  for (const std::string& name : names) {
    const auto liesInIt = [&](const std::string& model) { return model == name || model.starts_with(name + "/"); };
    const bool isPart = survey.model && std::ranges::binary_search(survey.model->files, name);
    if (isPart || std::ranges::any_of(survey.models, liesInIt)) continue;
    if (holdsSamples(name) || isZipOfSamples(files, name)) survey.samples.push_back(name);
    if (holdsLabels(name)) survey.labels.push_back(name);
  }
  return survey;
}

}  // namespace ferry
