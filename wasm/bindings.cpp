// The bridge between src/api and core.ts: the host's files come in through callbacks, and output is pulled in chunks.
#include <emscripten/bind.h>
#include <emscripten/val.h>

#include <algorithm>
#include <new>
#include <stdexcept>

#include "api/api.h"
#include "base/error.h"
#include "formats/format.h"

namespace ferry {
namespace {

using emscripten::val;

// A window on the heap. It is valid until the heap next grows.
val viewOf(std::span<std::byte> bytes) {
  return val(emscripten::typed_memory_view(bytes.size(), reinterpret_cast<uint8_t*>(bytes.data())));
}

// Offsets cross as doubles, which hold every file size exactly. The host's exceptions pass through the core unharmed.
class HostFile final : public Source {
 public:
  explicit HostFile(val file) : file_(std::move(file)), size_(static_cast<uint64_t>(file_["size"].as<double>())) {}

  uint64_t size() const override { return size_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size_ && out.size() <= size_ - offset, "a read runs past the end of a file");
    if (!out.empty()) file_.call<void>("read", static_cast<double>(offset), viewOf(out));
  }

 private:
  val file_;
  uint64_t size_;
};

class HostFiles final : public FileSet {
 public:
  explicit HostFiles(val files) : files_(std::move(files)) {}

  SourcePtr open(const std::string& name) const override {
    val file = files_.call<val>("open", name);
    return file.isUndefined() ? nullptr : std::make_shared<HostFile>(std::move(file));
  }

  std::vector<std::string> list(const std::string& folder) const override {
    return emscripten::vecFromJSArray<std::string>(files_.call<val>("list", folder));
  }

 private:
  val files_;
};

Error currentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorCode::TooLarge, "out of memory: the work needs more than WebAssembly can have here (4 GB at most)"};
  } catch (const std::length_error&) {
    return {ErrorCode::TooLarge, "out of memory: the work needs a block larger than WebAssembly can address"};
  } catch (const std::exception& error) {
    return {ErrorCode::Internal, error.what()};
  }
}

// Runs `work`, and throws its failure into JavaScript as JSON.
template <class Work>
auto guarded(Work work) {
  std::string failure;
  try {
    return work();
  } catch (const MissingFiles& error) {
    failure = describeError(error, error.names);
  } catch (const std::exception&) {
    failure = describeError(currentError());
  }
  val(failure).throw_();
}

// A call that pauses at each round: see base/task.h, and crew.ts for the other side.
class Work {
 public:
  // {stage, count}, or undefined once the call has ended.
  val round() const {
    if (!pause_.round) return val::undefined();
    val round = val::object();
    round.set("stage", std::string(nameOf(pause_.round->stage)));
    round.set("count", pause_.round->count);
    return round;
  }

  bool run(size_t item) { return pause_.run(item); }

  // In a buffer that the following call reuses.
  val giveFindings() {
    return guarded([&] {
      findings_ = Parcel();
      pause_.round->giveFindings(findings_);
      return viewOf(findings_.bytes());
    });
  }

  void absorbFindings(const val& bytes) {
    guarded([&] {
      findings_ = Parcel(Bytes(bytes["length"].as<size_t>()));
      viewOf(findings_.bytes()).call<void>("set", bytes);
      pause_.round->absorbFindings(findings_);
    });
  }

  void resume() {
    findings_ = Parcel();
    pause_.resume();
  }

 protected:
  Pause pause_;

 private:
  Parcel findings_;
};

class Check : public Work {
 public:
  Check(val sourceFiles, const std::string& source, val convertedFiles, const std::string& converted,
        const std::string& options, val samples)
      : sourceFiles_(std::move(sourceFiles)),
        convertedFiles_(std::move(convertedFiles)),
        samples_(std::move(samples)),
        task_(verify(sourceFiles_, source, convertedFiles_, converted, options, &samples_)) {
    task_.start(pause_);
  }

  std::string report() {
    return guarded([&] { return task_.result(); });
  }

 private:
  HostFiles sourceFiles_;
  HostFiles convertedFiles_;
  HostFiles samples_;
  Task<std::string> task_;
};

class Output : public Work {
 public:
  Output(val files, const std::string& model, const std::string& options, val samples)
      : files_(std::move(files)), samples_(std::move(samples)), task_(convert(files_, model, options, &samples_)) {
    task_.start(pause_);
  }

  // Comes before any read.
  std::string report() {
    conversion_ = guarded([&] { return task_.result(); });
    return conversion_.report;
  }

  // The next chunk of a file, in a buffer that the following call reuses.
  val read(size_t index, double position, size_t most) {
    return guarded([&] {
      const Source& file = *conversion_.files.at(index).content;
      const auto offset = static_cast<uint64_t>(position);
      if (chunk_.size() < most) chunk_.resize_and_overwrite(most, [](char*, size_t size) { return size; });
      const auto count = static_cast<size_t>(std::min<uint64_t>(most, file.size() - offset));
      const std::span<std::byte> bytes = std::as_writable_bytes(std::span(chunk_)).first(count);
      file.read(offset, bytes);
      return viewOf(bytes);
    });
  }

 private:
  HostFiles files_;
  HostFiles samples_;
  Task<Conversion> task_;
  Conversion conversion_;
  std::string chunk_;
};

std::string inspectFiles(val files, const std::string& model, const std::string& options, val extraFiles) {
  const HostFiles extras(std::move(extraFiles));
  return guarded([&] { return inspect(HostFiles(std::move(files)), model, options, &extras); });
}

val tryFiles(val sourceFiles, const std::string& source, val convertedFiles, const std::string& converted,
             const std::string& options, val sampleFiles, size_t sample) {
  const HostFiles samples(std::move(sampleFiles));
  const Tried tried = guarded([&] {
    return tryOn(HostFiles(std::move(sourceFiles)), source, HostFiles(std::move(convertedFiles)), converted, options,
                 &samples, sample);
  });
  val found = val::object();
  found.set("report", tried.report);
  found.set("numbers",
            val(emscripten::typed_memory_view(tried.numbers.size(), tried.numbers.data())).call<val>("slice"));
  return found;
}

std::string surveyAll(val files, const val& names, const val& entry) {
  return guarded([&] {
    return survey(HostFiles(std::move(files)), emscripten::vecFromJSArray<std::string>(names),
                  entry.isUndefined() ? std::nullopt : std::optional(entry.as<std::string>()));
  });
}

std::string ops(const std::string& options) {
  return guarded([&] { return listOps(options); });
}

}  // namespace

EMSCRIPTEN_BINDINGS(tensorferry) {
  emscripten::class_<Work>("Work")
      .function("round", &Work::round)
      .function("run", &Work::run)
      .function("giveFindings", &Work::giveFindings)
      .function("absorbFindings", &Work::absorbFindings)
      .function("resume", &Work::resume);
  emscripten::class_<Check, emscripten::base<Work>>("Check")
      .constructor<val, const std::string&, val, const std::string&, const std::string&, val>()
      .function("report", &Check::report);
  emscripten::class_<Output, emscripten::base<Work>>("Output")
      .constructor<val, const std::string&, const std::string&, val>()
      .function("report", &Output::report)
      .function("read", &Output::read);
  emscripten::function("inspect", &inspectFiles);
  emscripten::function("tryOn", &tryFiles);
  emscripten::function("survey", &surveyAll);
  emscripten::function("ops", &ops);
}

}  // namespace ferry
