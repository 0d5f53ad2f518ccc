// What an app needs beside a language model's graphs to hold a conversation.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/source.h"

namespace ferry {

struct ChatFiles {
  struct Stop {
    int64_t id;
    std::string text;  // empty unless the tokenizer lists it as an added token
  };
  struct Sampling {
    int64_t topK;
    double topP;
    double temperature;
  };

  std::string tokenizer;                             // the JSON of the `tokenizers` library
  std::string chatTemplate;                          // Jinja, as transformers renders it
  std::map<std::string, std::string> specialTokens;  // the template's variables, such as bos_token
  std::vector<Stop> stops;                           // the tokens that end an answer
  std::optional<Sampling> sampling;                  // absent for greedy decoding
};

struct ChatSetup {
  // Only a bundle asks, so a model without these files still converts to plain graphs.
  std::function<ChatFiles()> load;
};

}  // namespace ferry
