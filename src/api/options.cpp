#include "api/options.h"

#include <algorithm>
#include <array>
#include <utility>

#include "api/detection.h"
#include "api/json.h"
#include "base/error.h"
#include "base/trace.h"

namespace ferry {
namespace {

// One option's value, with its name for error messages.
class Given {
 public:
  Given(const std::string& name, const Json& json) : name_(name), json_(json) {}

  std::string string() const { return require(json_.is_string(), "a string").get<std::string>(); }
  bool boolean() const { return require(json_.is_boolean(), "true or false").get<bool>(); }

  int64_t size() const {
    return require(json_.is_number_unsigned() && json_.get<uint64_t>() <= INT32_MAX,
                   "a whole number from 0 to 2147483647")
        .get<int64_t>();
  }

  double real() const { return require(json_.is_number(), "a number").get<double>(); }

  double magnitude() const { return require(real() >= 0, "a number of 0 or more").get<double>(); }

  size_t choice(const std::vector<std::string>& choices) const {
    const auto found = std::ranges::find(choices, string());
    require(found != choices.end(), "one of " + enumerate(choices));
    return found - choices.begin();
  }

  std::vector<std::string> strings() const {
    std::vector<std::string> items;
    for (const Json& item : require(json_.is_array(), "a list of names")) items.push_back(Given(name_, item).string());
    return items;
  }

  std::vector<double> reals() const {
    std::vector<double> items;
    for (const Json& item : json_) items.push_back(Given(name_, item).real());  // a lone number iterates as itself
    return items;
  }

  Ints shape() const {
    Ints sizes;
    for (const Json& item : require(json_.is_array(), "a list of sizes"))
      sizes.push_back(item.is_null() ? -1 : Given(name_, item).size());
    return sizes;
  }

  Layout layout() const { return choice({"nchw", "nhwc"}) == 0 ? Layout::ChannelsFirst : Layout::ChannelsLast; }

  // Whether the list has its one possible entry.
  bool lists(const std::string& entry) const {
    for (const Json& item : require(json_.is_array(), "a list")) Given(name_, item).choice({entry});
    return !json_.empty();
  }

  template <class T>
  std::map<std::string, T> byName(T (Given::*read)() const) const {
    std::map<std::string, T> entries;
    for (const auto& [key, value] : require(json_.is_object(), "an object with a value for each name").items())
      entries[key] = (Given(name_, value).*read)();
    return entries;
  }

 private:
  const Json& require(bool holds, const std::string& wanted) const {
    if (!holds) badUsage(WayOut{name_}, " needs ", wanted, ", not ", dump(json_));
    return json_;
  }

  const std::string& name_;
  const Json& json_;
};

void setIoType(Options& options, const Given& given) {
  constexpr std::array types{DType::Float32, DType::Int8, DType::UInt8, DType::Int32};
  const DType type = types.at(given.choice({"float32", "int8", "uint8", "int32"}));
  if (type == DType::Int32)
    options.narrowsEnds = true;
  else
    options.quantize.ioType = type;
}

void set(Options& options, const std::string& name, const Json& json) {
  const Given given(name, json);
  ImportOptions& import = options.import;
  if (name == "from")
    options.from = given.string();
  else if (name == "to")
    options.to = given.string();
  else if (name == "outputName")
    options.write.outputName = given.string();
  else if (name == "inputShapes")
    import.inputShapes = given.byName(&Given::shape);
  else if (name == "dims")
    import.dims = given.byName(&Given::size);
  else if (name == "inputs")
    import.inputs = given.strings();
  else if (name == "outputs")
    import.outputs = given.strings();
  else if (name == "bypass")
    import.bypass = given.strings();
  else if (name == "rename")
    import.rename = given.byName(&Given::string);
  else if (name == "signature")
    import.signature = given.string();
  else if (name == "context")
    import.context = given.size();
  else if (name == "state")
    import.state = given.choice({"expose", "reset"}) == 0 ? StateHandling::Expose : StateHandling::Reset;
  else if (name == "ioLayout" && json.is_string())
    options.ioLayouts[""] = given.layout();
  else if (name == "ioLayout")
    options.ioLayouts = given.byName(&Given::layout);
  else if (name == "opset")
    options.write.opset = given.size();
  else if (name == "target")
    options.profile = given.string();
  else if (name == "dequantize")
    options.dequantize = given.boolean();
  else if (name == "allow")
    options.narrowing = options.write.narrowing = given.lists("32-bit") ? Narrowing::OnTrust : Narrowing::WhereSafe;
  else if (name == "quantize")
    options.quantize.mode =
        static_cast<QuantizeMode>(1 + given.choice({"fp16", "weights", "dynamic", "int4", "int8", "int16"}));
  else if (name == "blockSize")
    options.quantize.blockSize = given.size();
  else if (name == "ioType")
    setIoType(options, given);
  else if (name == "keepFloat")
    options.quantize.keepFloat = given.strings();
  else if (name == "maxError")
    options.quantize.mostError = given.magnitude();
  else if (name == "calibration")
    options.calibration = given.string();
  else if (name == "mean")
    options.write.pixels.mean = given.reals();
  else if (name == "std")
    options.write.pixels.deviation = given.reals();
  else if (name == "normalize")
    options.normalize = given.boolean() ? std::optional(PixelScale()) : std::nullopt;
  else if (name == "labels")
    options.labels = given.string();
  else if (name == "verify")
    options.verify = given.boolean();
  else if (name == "summarize")
    options.summarized = given.strings();
  else if (name == "trace")
    setTracing(given.boolean());
  else if (name == "data")
    options.data = given.string();
  else
    badUsage("there is no option named ", name);
}

// A named profile belongs to one format, which a bundle may wrap, and so also says which is meant.
void findProfile(Options& options) {
  std::vector<std::string> choices;
  for (const Format& format : allFormats())
    for (const Profile& profile : format.profiles) {
      if (!profile.name.empty()) choices.push_back(text(profile.name, " (", format.name, ")"));
      const bool fitsFormat =
          options.to == format.name || (options.to.empty() && !profile.name.empty() && !format.bundle);
      if (profile.name != options.profile || !fitsFormat) continue;
      options.write.profile = profile;
      options.to = format.name;
      return;
    }
  if (!options.profile.empty())
    badUsage("there is no ", option("target", options.profile), options.to.empty() ? "" : " for ", options.to,
             "; choose one of ", enumerate(choices));
}

}  // namespace

Options parseOptions(std::string_view json) {
  const Json all = Json::parse(json, nullptr, false);
  if (!all.is_object()) badUsage("the options must be an object");
  Options options;
  for (const auto& [name, value] : all.items())
    if (!value.is_null()) set(options, name, value);
  const bool needsCalibration = options.quantize.needsCalibration();
  if (options.calibration && !needsCalibration)
    badUsage(option("calibration"), " needs ", option("quantize", "int8"), " or int16");
  if (options.quantize.blockSize && options.quantize.mode != QuantizeMode::Int4)
    badUsage(option("blockSize"), " needs ", option("quantize", "int4"));
  if (const auto size = options.quantize.blockSize; size && !contains({32, 64, 128, 256}, *size))
    badUsage(option("blockSize"), " must be 32, 64, 128 or 256, not ", *size);
  if (options.normalize && !options.write.pixels.isGiven())
    badUsage(option("normalize"), " needs ", option("mean"), " or ", option("std"));
  if (options.normalize) options.normalize = std::exchange(options.write.pixels, {{0}, {1}});
  const Format* byExtension = formatWrittenAs(options.write.outputName);
  if (options.to.empty() && byExtension) options.to = byExtension->name;
  findProfile(options);
  if (options.to.empty() && !options.write.outputName.empty())
    badUsage(options.write.outputName, " has the extension of no format that we write: name the format with ",
             option("to"));
  options.import.to = options.to;
  const auto format = std::ranges::find(allFormats(), options.to, &Format::name);
  options.import.fixesCache = format == allFormats().end() ? options.import.context.has_value() : format->fixesCache;
  // Only a format's default runtime is known to plan its memory anew when a size changes.
  options.import.fixesSizes = !options.profile.empty();
  if (options.import.context && !options.import.fixesCache)
    badUsage(option("context"), " sizes a fixed cache, and in ", options.to, " the cache grows with the text");
  options.import.quantizes = needsCalibration || (options.quantize.ioType && !isFloat(*options.quantize.ioType));
  return options;
}

}  // namespace ferry
