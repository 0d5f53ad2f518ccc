#include "api/api.h"

#include "api/descriptions.h"
#include "api/pipeline.h"
#include "api/problems.h"

namespace ferry {

Conversion convert(const FileSet& files, const std::string& model, std::string_view options) {
  Options chosen = parseOptions(options);
  const Format& target = formatNamed(chosen.to, true);
  if (chosen.write.outputName.empty()) chosen.write.outputName = text("model", target.extension);
  OpenModel source = openModel(files, model, chosen.import);
  const std::unique_ptr<Writer> writer = target.writer(chosen.write, source.listed.annotations);

  chooseSignatures(source.listed, chosen, writer->keepsSeveralSignatures());
  Model converted = load(source.listed, chosen);
  adapt(converted, *writer);
  if (!converted.problems.empty()) throw refusalOf(converted, source.listed, target.title);
  Written written = writer->write(converted);
  return {describeConversion(source, target, converted, written), std::move(written.files)};
}

std::string inspect(const FileSet& files, const std::string& model, std::string_view options) {
  Options chosen = parseOptions(options);
  OpenModel source = openModel(files, model, chosen.import);
  std::vector<std::string> signatures;
  for (const auto& signature : source.listed.signatures) signatures.push_back(signature->name);
  if (chosen.import.signature.empty()) source.listed.signatures.resize(1);

  chooseSignatures(source.listed, chosen, false);
  Model loaded = load(source.listed, chosen);
  if (!chosen.to.empty()) adapt(loaded, *formatNamed(chosen.to, true).writer(chosen.write, source.listed.annotations));
  return describeModel(source, signatures, loaded, !chosen.to.empty());
}

std::string listOps(std::string_view options) {
  const Options chosen = parseOptions(options);
  std::vector<const Format*> formats;
  if (!chosen.from.empty()) formats.push_back(&formatNamed(chosen.from, false));
  if (!chosen.to.empty() && chosen.to != chosen.from) formats.push_back(&formatNamed(chosen.to, true));
  if (formats.empty())
    for (const Format& format : allFormats()) formats.push_back(&format);
  return describeFormats(formats);
}

}  // namespace ferry
