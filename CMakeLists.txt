cmake_minimum_required(VERSION 3.28)
project(tensorferry LANGUAGES CXX)

option(FERRY_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The core: every source under src/. Hosts (wasm/) and tests link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(ferry_core STATIC ${sources})
target_include_directories(ferry_core PUBLIC src)
target_compile_options(ferry_core PUBLIC
  -Wall -Wextra -Wno-missing-field-initializers -Wno-missing-designated-field-initializers
  $<$<BOOL:${FERRY_WERROR}>:-Werror>
  # A fused multiply-add rounds differently, and every host must write the same bytes.
  -ffp-contract=off)

target_precompile_headers(ferry_core PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${PROJECT_SOURCE_DIR}/src/ir/precompiled.h>)

# A precompiled header fits one level of optimisation only.
function(optimise level)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS ${level})
  set_property(SOURCE ${ARGN} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Files named *_kernel.cpp hold the hot loops. They are built for speed, the rest as the preset says.
list(FILTER sources INCLUDE REGEX "_kernel\\.cpp$")
optimise(-O2 ${sources})

# Generated code goes here, and is included like a system header so that it raises no warnings.
set(FERRY_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${FERRY_GENERATED}/schema)
target_include_directories(ferry_core SYSTEM PUBLIC ${FERRY_GENERATED})

find_program(FLATC flatc REQUIRED)
find_program(PROTOC protoc REQUIRED)

# Each module adds libraries or generated sources to ferry_core.
file(GLOB modules CONFIGURE_DEPENDS cmake/*.cmake)
foreach(module IN LISTS modules)
  include(${module})
endforeach()

if(EMSCRIPTEN)
  # At -Oz, these would clear and free their buffers one byte at a time.
  optimise(-O2 src/base/source.cpp src/base/plan.cpp src/ir/tensor.cpp
    src/formats/encodings/protobuf/payloads.cpp src/formats/encodings/protobuf/wire.cpp)
  add_subdirectory(wasm)
else()
  enable_testing()
  add_subdirectory(tests)
endif()
