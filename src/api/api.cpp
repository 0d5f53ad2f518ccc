#include "api/api.h"

#include <algorithm>

#include "api/descriptions.h"
#include "api/pipeline.h"
#include "api/problems.h"

namespace ferry {
namespace {

class WrittenFiles final : public FileSet {
 public:
  explicit WrittenFiles(const Written& written) : files_(written.files) {}

  SourcePtr open(const std::string& name) const override {
    const auto found = std::ranges::find(files_, name, &NamedFile::name);
    return found == files_.end() ? nullptr : found->content;
  }
  std::vector<std::string> list(const std::string& /*folder*/) const override { return {}; }

 private:
  const std::vector<NamedFile>& files_;
};

// The source is read anew, since conversion may have kept some of its nodes opaque.
Verification verifyFiles(const FileSet& files, const std::string& source, const FileSet& convertedFiles,
                         const std::string& converted, Options options, const FileSet* extras) {
  options.import.target.clear();
  return verify(openModel(files, source, options.import), openModel(convertedFiles, converted, {}), options, extras);
}

}  // namespace

Conversion convert(const FileSet& files, const std::string& model, std::string_view options, const FileSet* extras) {
  Options chosen = parseOptions(options);
  const Format& target = formatNamed(chosen.to, true);
  if (chosen.write.outputName.empty()) chosen.write.outputName = text("model", target.extension);
  OpenModel source = openModel(files, model, chosen.import);
  const std::unique_ptr<Writer> writer = target.writer(chosen.write, source.listed.annotations);
  chooseSignatures(source.listed, chosen, writer->keepsSeveralSignatures());
  Model converted = load(source.listed, chosen);
  const auto adaptOrRefuse = [&] {
    adapt(converted, *writer);
    if (!converted.problems.empty())
      throw refusalOf(converted, source.listed, text("this model cannot be converted to ", target.title));
  };

  Findings findings;
  if (chosen.quantize.mode != QuantizeMode::None || chosen.quantize.ioType) {
    const NodeFilter staysFloat = nodesToKeepFloat(converted, chosen);
    adaptOrRefuse();
    findings.quantization = quantize(converted, *writer, chosen, extras, staysFloat);
  }
  adaptOrRefuse();
  warnOfPreferences(converted, *writer);
  Written written = writer->write(converted);

  if (chosen.verify) {
    const Verification& found = findings.verification.emplace(
        verifyFiles(files, model, WrittenFiles(written), written.files[0].name, chosen, extras));
    if (!found.matches)
      throw Error(ErrorCode::Mismatch, found.message,
                  found.firstMismatch ? std::vector{found.firstMismatch->node} : std::vector<std::string>());
  }
  return {describeConversion(source, target, converted, written, findings), std::move(written.files)};
}

std::string verify(const FileSet& files, const std::string& source, const FileSet& convertedFiles,
                   const std::string& converted, std::string_view options, const FileSet* extras) {
  return describeVerification(verifyFiles(files, source, convertedFiles, converted, parseOptions(options), extras));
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
