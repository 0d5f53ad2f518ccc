#include "api/labels.h"

#include <google/protobuf/stubs/common.h>

#include "base/error.h"
#include "base/words.h"

namespace ferry {

std::vector<std::string> readLabels(const FileSet& extras, std::string path) {
  if (const std::vector<std::string> inside = extras.list(path); inside.size() == 1) path += "/" + inside[0];
  const SourcePtr file = extras.open(path);
  if (!file) badUsage(option("labels"), " needs one text file");
  std::string content = readString(*file, 0, file->size());
  if (content.starts_with("\xef\xbb\xbf")) content.erase(0, 3);
  std::erase(content, '\r');
  content.erase(content.find_last_not_of('\n') + 1);
  const auto refuse = [&](const std::string& fault) {
    badUsage(option("labels"), " needs UTF-8 text with one label on each line, and ", path.substr(path.rfind('/') + 1),
             fault);
  };
  if (content.empty()) refuse(" is empty");
  std::vector<std::string> labels = splitAt('\n', content);
  for (size_t line = 0; line < labels.size(); ++line)
    if (labels[line].contains('\0') || !google::protobuf::internal::IsStructurallyValidUTF8(labels[line]))
      refuse(text(" has another encoding in line ", line + 1));
  return labels;
}

}  // namespace ferry
