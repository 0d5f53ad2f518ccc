#include "api/foreign_files.h"

#include <array>

namespace ferry {
namespace {

using namespace std::string_view_literals;

struct Kind {
  bool (*matches)(std::string_view head, std::string_view name);
  std::string_view advice;
};

bool isZip(std::string_view head) { return head.starts_with("PK\3\4"); }
bool isPickle(std::string_view head) { return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5; }

bool isJson(std::string_view head) {
  const size_t start = head.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return start != std::string_view::npos && head[start] == '{';
}

constexpr std::array kinds{
    Kind{[](std::string_view head, std::string_view) { return head.empty(); }, "the file is empty"},
    Kind{[](std::string_view head, std::string_view) { return head.starts_with("version https://git-lfs"); },
         "this is a Git LFS pointer, not the model; get the real file with: git lfs pull"},
    Kind{[](std::string_view head, std::string_view) {
           return head.starts_with("<!DOCTYPE") || head.starts_with("<!doctype") || head.starts_with("<html");
         },
         "this is a web page, not a model; download the file itself, often behind a link called \"raw\" or "
         "\"download\""},
    Kind{[](std::string_view head, std::string_view name) {
           return name.ends_with(".pdmodel") || name.ends_with(".pdiparams") || name.ends_with(".pdparams") ||
                  (isJson(head) && head.contains("\"base_code\"") && head.contains("\"pir\""));
         },
         "this is a PaddlePaddle model; export it with: paddle2onnx --model_dir . --model_filename MODEL "
         "--params_filename PARAMS --save_file model.onnx"},
    Kind{
        [](std::string_view head, std::string_view) { return head.starts_with("\x89HDF"); },
        "this HDF5 file holds no architecture, at most weights. If Keras wrote it, convert the model's JSON with this "
        "file beside it, or build the model in Python, load the weights and save it with: model.save(\"model.keras\")"},
    Kind{[](std::string_view head, std::string_view name) {
           return isZip(head) &&
                  (head.contains("serialized_exported_program") || (name.ends_with(".pt2") && !head.contains(".pkl")));
         },
         "this is a PyTorch archive from before 2.9, with its weights in a pickle; export the model again with "
         "PyTorch 2.9 or later: torch.export.save(torch.export.export(model.eval(), (example,)), \"model.pt2\")"},
    Kind{[](std::string_view head, std::string_view name) {
           return (isZip(head) && (head.contains(".pkl") || name.ends_with(".pt"))) || isPickle(head);
         },
         "this is a PyTorch checkpoint or TorchScript file; build the model in Python, load its weights and export it "
         "with: torch.export.save(torch.export.export(model.eval(), (example,)), \"model.pt2\")\n"
         "Without the model's code, TorchScript converts with: torch.onnx.export(torch.jit.load(FILE), (example,), "
         "\"model.onnx\", dynamo=False)"},
    Kind{[](std::string_view head, std::string_view) {
           return head.size() > 10 && head.substr(4, 6) == "\0\0\0\0{\""sv;
         },
         "this is a safetensors file, which holds weights but no graph. For a chat model, name its folder, "
         "with config.json in it; export any other with: optimum-cli export onnx --model FOLDER onnx"},
    Kind{[](std::string_view head, std::string_view) { return head.starts_with("GGUF"); },
         "this is a GGUF file, which holds weights but no graph; export the original model to ONNX"},
    Kind{[](std::string_view head, std::string_view) { return head.starts_with("\x1F\x8B"); },
         "this is a gzip archive; unpack it and convert the model inside"},
    Kind{[](std::string_view head, std::string_view name) { return name.ends_with(".zip") && !isZip(head); },
         "this is not a zip archive, despite its name"},
};

}  // namespace

std::optional<std::string> adviceOnForeignFile(const ModelFile& file) {
  if (file.isFolder()) return std::nullopt;
  for (const Kind& kind : kinds)
    if (kind.matches(file.head(), file.name())) return std::string(kind.advice);
  return std::nullopt;
}

}  // namespace ferry
