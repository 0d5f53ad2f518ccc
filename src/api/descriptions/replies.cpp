// The short replies: a trial, a survey of files, an error, and the list of formats.
#include <set>

#include "api/api.h"
#include "api/descriptions.h"
#include "api/json.h"
#include "api/tables.h"

namespace ferry {
namespace {

Json describe(const Error& error) {
  Json failure;
  failure["code"] = nameOf(error.code);
  failure["message"] = error.message;
  failure["nodes"] = error.nodes;
  return failure;
}

}  // namespace

std::string describeTrial(const Trial& trial) {
  Json json;
  json["samples"] = trial.samples;
  json["labels"] = trial.labels;
  json["outputs"] = Json::array();
  for (const Trial::Output& output : trial.outputs) {
    Json entry;
    entry["name"] = output.name;
    entry["layout"] = output.layout ? Json(output.layout == Layout::ChannelsLast ? "nhwc" : "nchw") : Json();
    entry["source"] = output.source.shape();
    entry["result"] = output.result.shape();
    json["outputs"].push_back(std::move(entry));
  }
  return dump(json);
}

std::string describeSurvey(const Survey& survey) {
  Json json;
  json["models"] = survey.models;
  json["samples"] = survey.samples;
  json["labels"] = survey.labels;
  if (survey.problem) json["problem"] = describe(*survey.problem);
  if (survey.model) {
    Json& model = json["model"];
    model["entry"] = survey.model->entry;
    model["files"] = survey.model->files;
    model["missing"] = survey.model->missing;
    model["wanted"] = survey.model->wanted;
  }
  return dump(json);
}

std::string describeError(const Error& error, const std::vector<std::string>& missingFiles) {
  Json failure = describe(error);
  failure["missingFiles"] = missingFiles;
  return dump(failure);
}

std::string describeFormats(const std::vector<const Format*>& formats) {
  const auto sorted = [](const std::vector<std::string>& ops) { return std::set(ops.begin(), ops.end()); };
  Json list;
  list["formats"] = Json::array();
  for (const Format* format : formats) {
    Json entry;
    entry["name"] = format->name;
    entry["title"] = format->title;
    entry["extension"] = format->extension;
    entry["readable"] = format->read != nullptr;
    entry["reads"] = format->readOps ? Json(sorted(format->readOps())) : Json::array();
    entry["writes"] = format->writer ? Json(writtenOps(*format)) : Json();
    entry["runtimes"] = describeRuntimes(*format);
    entry["options"] = Json::array();
    if (format->holdsLabels) entry["options"].push_back("labels");
    if (format->hasOpsets) entry["options"].push_back("opset");
    if (format->fixesCache) entry["options"].push_back("context");
    entry["profiles"] = Json::object();
    for (const Profile& profile : format->profiles)
      if (!profile.name.empty()) entry["profiles"][std::string(profile.name)] = profile.device;
    list["formats"].push_back(std::move(entry));
  }
  return dump(list);
}

}  // namespace ferry
