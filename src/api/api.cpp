#include "api/api.h"

#include <algorithm>

#include "api/c_array.h"
#include "api/descriptions.h"
#include "api/labels.h"
#include "api/loading.h"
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
OpenModel openReference(const FileSet& files, const std::string& source, ImportOptions& options) {
  options.to.clear();
  // A chat model's growing cache is the quicker reference for a fixed one, and shares less with it.
  options.fixesCache = !options.signature.empty();
  return openModel(files, source, options);
}

Task<Verification> verifyFiles(const FileSet& files, const std::string& source, const FileSet& convertedFiles,
                               const std::string& converted, Options options, const FileSet* extras) {
  OpenModel reference = openReference(files, source, options.import);
  return verify(std::move(reference), openModel(convertedFiles, converted, {}), options, extras);
}

// Calibrating takes long, and only the writer can tell whether the labels fit. So it first sees the float model.
void tryLabels(OpenModel source, const Format& format, Options options) {
  options.quantize = {};
  try {
    runPasses(source, format, options, nullptr).alone();
  } catch (const Error& error) {
    if (!error.blamesModel() && error.code != ErrorCode::TooLarge) throw;
  }
}

// The labels and pixel scale that came with the model, unless the user gives others or changes what they describe.
void adoptDescription(Annotations& source, const Format& format, Options& options) {
  const ImportOptions& import = options.import;
  const bool keepsInputs = import.inputs.empty() && !options.normalize;
  if (keepsInputs && !options.write.pixels.isGiven()) options.write.pixels = source.pixels;
  if (source.labels.empty() || options.labels || !import.outputs.empty() || !import.bypass.empty()) return;
  if (format.holdsLabels) {
    options.write.labels = source.labels;
    return;
  }
  std::string lines;
  for (const std::string& label : source.labels) lines += label + "\n";
  source.metadata.push_back({.name = "labels", .content = memorySource(lines), .voidedBy = {EndChange::Meaning}});
}

void loadLabels(Options& options, const Format& format, const FileSet* extras) {
  if (!options.labels) return;
  if (!format.holdsLabels) badUsage(option("labels"), ": a ", format.title, " file has no place for labels");
  options.write.labels = readLabels(*extras, *options.labels);
}

std::vector<Message> hintsForChatModel(const Options& options) {
  std::vector<Message> hints;
  if (options.quantize.mode == QuantizeMode::None)
    hints.push_back(message("the weights are float32: ", option("quantize", "dynamic"),
                            " makes the file a quarter as large, and ", option("quantize", "int4"), " about a sixth"));
  if (options.import.fixesCache && !options.import.fixesSizes)
    hints.push_back(message("this is made for the CPU; a GPU needs ", option("target", "gpu")));
  return hints;
}

Options optionsForModel(std::string_view json) {
  const Options options = parseOptions(json);
  if (!options.from.empty()) badUsage("the option from is only for ops: a model's format is found from its content");
  return options;
}

}  // namespace

Task<Conversion> convert(const FileSet& files, std::string model, std::string options, const FileSet* extras) {
  Options chosen = optionsForModel(options);
  if (chosen.quantize.needsCalibration() && !chosen.calibration)
    badUsage(option("quantize", "int8"), " and int16 need real inputs to find their ranges; give them with ",
             option("calibration"));
  const Format& format = formatNamed(chosen.to, true);
  if (chosen.write.outputName.empty()) chosen.write.outputName = text("model", format.extension);
  if (chosen.verify && !format.read) badUsage(option("verify"), ": we cannot read a ", format.title, " file back");
  loadLabels(chosen, format, extras);
  if (chosen.labels && chosen.calibration) tryLabels(openModel(files, model, chosen.import), format, chosen);
  OpenModel source = openModel(files, model, chosen.import);
  adoptDescription(source.listed.annotations, format, chosen);
  auto [converted, written, quantization, dequantized] = co_await runPasses(source, format, chosen, extras);
  if (!converted.problems.empty())
    throw refusalOf(converted, source.listed, text("this model cannot be converted to ", format.title));
  Findings findings{.quantization = quantization, .dequantized = dequantized};
  if (converted.annotations.chat) findings.hints = hintsForChatModel(chosen);

  if (chosen.verify) {
    const WrittenFiles writtenFiles(written);
    const Verification& found = findings.verification.emplace(
        co_await verifyFiles(files, model, writtenFiles, written.files[0].name, chosen, extras));
    if (!found.matches)
      throw Error(ErrorCode::Mismatch, found.message,
                  found.firstMismatch ? std::vector{found.firstMismatch->node} : std::vector<std::string>());
  }
  embedIfNamedAsSource(written);
  co_return Conversion{describeConversion(source, format, converted, written, findings), std::move(written.files)};
}

Task<std::string> verify(const FileSet& files, std::string source, const FileSet& convertedFiles, std::string converted,
                         std::string options, const FileSet* extras) {
  const Options chosen = optionsForModel(options);
  co_return describeVerification(co_await verifyFiles(files, source, convertedFiles, converted, chosen, extras));
}

Tried tryOn(const FileSet& files, const std::string& source, const FileSet& convertedFiles,
            const std::string& converted, std::string_view options, const FileSet* extras, size_t sample) {
  Options chosen = optionsForModel(options);
  OpenModel first = openReference(files, source, chosen.import);
  OpenModel second = openModel(convertedFiles, converted, {});
  adoptDescription(first.listed.annotations, *second.format, chosen);
  const Trial trial = trySample(pairModels(first, second, chosen, extras), sample);
  Tried tried{describeTrial(trial)};
  for (const Trial::Output& output : trial.outputs)
    for (const std::span<float> numbers : {output.source.as<float>(), output.result.as<float>()})
      tried.numbers.insert(tried.numbers.end(), numbers.begin(), numbers.end());
  return tried;
}

std::string inspect(const FileSet& files, const std::string& model, std::string_view options, const FileSet* extras) {
  Options chosen = optionsForModel(options);
  if (chosen.calibration) badUsage(option("calibration"), " is only for convert");
  if (chosen.quantize.mode != QuantizeMode::None && chosen.to.empty())
    badUsage(option("quantize"), " needs ", option("to"));
  if (!chosen.to.empty()) loadLabels(chosen, formatNamed(chosen.to, true), extras);
  OpenModel source = openModel(files, model, chosen.import);
  std::vector<std::string> signatures;
  for (const auto& signature : source.listed.signatures) signatures.push_back(signature->name);
  const auto importOne = [&] {
    if (chosen.import.signature.empty()) source.listed.signatures.resize(1);
    chooseSignatures(source.listed, chosen, false);
    return importWithEnds(source.listed, chosen);
  };
  if (chosen.to.empty()) return describeModel(source, signatures, importOne(), chosen);

  // One signature is described, but the verdict is on all that a conversion would keep.
  adoptDescription(source.listed.annotations, formatNamed(chosen.to, true), chosen);
  Model tried;
  try {
    Converted converted = runPasses(source, formatNamed(chosen.to, true), chosen, nullptr).alone();
    if (!converted.written.files.empty()) embedIfNamedAsSource(converted.written);
    tried = std::move(converted.model);
    tried.annotations.warnings = joined(tried.annotations.warnings, converted.written.warnings);
    source.listed.signatures.resize(1);
  } catch (const Error& error) {
    const bool mayLackChoice = error.code == ErrorCode::Usage && source.listed.signatures.size() > 1;
    if (!error.blamesModel() && error.code != ErrorCode::TooLarge && !mayLackChoice) throw;
    tried = importOne();
    tried.problems.push_back({.reason = error.message});
  }
  return describeModel(source, signatures, tried, chosen);
}

std::string survey(const FileSet& files, const std::vector<std::string>& names,
                   const std::optional<std::string>& entry) {
  return describeSurvey(surveyFiles(files, names, entry));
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
