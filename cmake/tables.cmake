# Explicit tables of the op families and formats, so that adding one is adding a file.
# (Objects that register themselves would be dropped from a static library.)

# Writes tables/<header>, in which every<Item>() joins what <stem><Item>s() gives for each file that matches <pattern>.
# The stem is the part of the file's path that <stem_regex> captures, in camel case.
function(ferry_table header item pattern stem_regex)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${pattern}")
  set(declarations "")
  set(calls "")
  foreach(file IN LISTS files)
    string(REGEX MATCH "${stem_regex}" _ "${file}")
    set(stem "${CMAKE_MATCH_1}")
    while(stem MATCHES "_(.)")
      set(joint "${CMAKE_MATCH_0}")
      string(TOUPPER "${CMAKE_MATCH_1}" capital)
      string(REPLACE "${joint}" "${capital}" stem "${stem}")
    endwhile()
    string(APPEND declarations "std::vector<${item}> ${stem}${item}s();\n")
    string(APPEND calls "${stem}${item}s, ")
  endforeach()
  file(CONFIGURE OUTPUT "${FERRY_GENERATED}/tables/${header}" @ONLY CONTENT [[
#pragma once
namespace ferry {
@declarations@
inline std::vector<@item@> every@item@() {
  std::vector<@item@> all;
  for (auto* family : std::initializer_list<std::vector<@item@> (*)()>{@calls@})
    for (@item@& item : family()) all.push_back(std::move(item));
  return all;
}
}
]])
endfunction()

ferry_table(ops.h Op "ops/*.cpp" "([^/]+)\\.cpp$")
ferry_table(formats.h Format "formats/*/format.cpp" "([^/]+)/format\\.cpp$")
