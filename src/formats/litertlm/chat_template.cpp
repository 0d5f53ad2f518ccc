#include "formats/litertlm/chat_template.h"

#include "base/text.h"
#include "formats/litertlm/minijinja.h"

namespace ferry::litertlm {
namespace {

// The runtime gives each content as a list of parts, where transformers gives a string.
//
// For a later message it renders the history, then the history with that message, and feeds the difference. Its cache
// ends with the token that stopped the answer, and some templates write an answer differently while it is the last
// message. So a history is rendered with a user's message after it, and is cut after the last stop token before that.
constexpr std::string_view prelude = R"({%- set tools = tools if tools is defined else none %}
{%- set documents = documents if documents is defined else none %}
{%- set ferry = namespace(messages=[], history='', mark='@@next message@@') %}
{%- for message in messages %}
  {%- if message.content and message.content is not string %}
    {%- set message = dict(message, content=message.content | map(attribute='text') | select | join) %}
  {%- endif %}
  {%- set ferry.messages = (ferry.messages + [message]) | list %}
{%- endfor %}
{%- set ferry.last = ferry.messages | last | default({}) %}
{%- set ferry.is_history = not add_generation_prompt and ferry.last.role in ['assistant', 'system'] %}
{%- set messages = (ferry.messages + ([{'role': 'user', 'content': ferry.mark}] if ferry.is_history else [])) | list %}
{%- set ferry_text %}
)";

// Where the template ends an answer with no stop token, the cut comes after the answer itself.
constexpr std::string_view postlude = R"({%+ endset %}
{%- if ferry.is_history %}
  {%- for ends in [ferry_stops, [ferry.last.content | trim] if ferry.last.role == 'assistant' else []] %}
    {%- for end in (ends | select if not ferry.history else []) %}
      {%- set parts = ferry_text | split(ferry.mark) | first | split(end) | list %}
      {%- set head = (parts[:-1] | join(end)) ~ end %}
      {%- if parts | length > 1 and head | length > ferry.history | length %}
        {%- set ferry.history = head %}
      {%- endif %}
    {%- endfor %}
  {%- endfor %}
  {{- ferry.history }}
{%- else %}
  {{- ferry_text }}
{%- endif %})";

}  // namespace

// The runtime leaves the special tokens empty.
std::string runtimeTemplate(const ChatFiles& chat) {
  std::string variables;
  for (const auto& [name, token] : chat.specialTokens)
    variables += text("{%- set ", name, " = ", jinjaString(token), " %}\n");
  std::vector<std::string> stops;
  for (const ChatFiles::Stop& stop : chat.stops) stops.push_back(jinjaString(stop.text));
  return text(variables, "{%- set ferry_stops = ", stops, " %}\n", prelude, respellForMiniJinja(chat.chatTemplate),
              postlude);
}

}  // namespace ferry::litertlm
