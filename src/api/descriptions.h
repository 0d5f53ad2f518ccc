// The JSON that the API gives back, as api.h lays it out.
#pragma once

#include "api/quantization.h"
#include "api/survey.h"
#include "api/trial.h"
#include "api/verification.h"

namespace ferry {

// What the optional steps of a conversion found.
struct Findings {
  std::optional<QuantizationResult> quantization;
  Origin dequantized;
  std::optional<Verification> verification;
  std::vector<Message> hints;
};

std::string describeConversion(const OpenModel& source, const Format& format, const Model& model,
                               const Written& written, const Findings& findings);

std::string describeTrial(const Trial& trial);

std::string describeSurvey(const Survey& survey);

std::string describeVerification(const Verification& verification);

// `signatures` are all that the file has; `source` holds the one that was imported.
std::string describeModel(const OpenModel& source, const std::vector<std::string>& signatures, const Model& model,
                          const Options& options);

std::string describeFormats(const std::vector<const Format*>& formats);

}  // namespace ferry
