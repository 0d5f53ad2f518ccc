# The libraries that the core uses. The header-only ones serve both builds from one installed copy.
foreach(header flatbuffers/flatbuffers.h nlohmann/json.hpp Eigen/Core)
  string(MAKE_C_IDENTIFIER "FOLDER_OF_${header}" folder)
  find_path(${folder} ${header} PATH_SUFFIXES eigen3 REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  target_include_directories(ferry_core SYSTEM PUBLIC ${${folder}})
endforeach()

if(EMSCRIPTEN)
  set(FERRY_PROTOBUF_SOURCE "" CACHE PATH "The unpacked source of protobuf, of the same version as protoc")
  set(protobuf_BUILD_TESTS OFF CACHE INTERNAL "")
  set(protobuf_BUILD_PROTOC_BINARIES OFF CACHE INTERNAL "")
  set(protobuf_INSTALL OFF CACHE INTERNAL "")
  set(protobuf_WITH_ZLIB OFF CACHE INTERNAL "")
  add_subdirectory(${FERRY_PROTOBUF_SOURCE} protobuf EXCLUDE_FROM_ALL SYSTEM)
  target_compile_options(libprotobuf-lite PRIVATE -w)
  target_link_libraries(ferry_core PUBLIC libprotobuf-lite)
else()
  find_package(Protobuf MODULE REQUIRED)
  target_link_libraries(ferry_core PUBLIC protobuf::libprotobuf-lite)
endif()

# Decoding a photo can take longer than running a model on it, so stb_image is as fast as the size budget allows.
find_path(FOLDER_OF_STB stb_image.h PATH_SUFFIXES stb REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set_source_files_properties(src/api/samples/codecs.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${FOLDER_OF_STB}")
optimise(-Os src/api/samples/codecs.cpp)

# zlib is built from source in both builds, and for speed.
enable_language(C)
find_path(ZLIB_FOLDER deflate.c HINTS ${FOLDER_OF_STB}/../zlib-1.2.13-streams REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB zlib_sources ${ZLIB_FOLDER}/*.c)
add_library(zlib OBJECT ${zlib_sources})
target_compile_options(zlib PRIVATE -O2 -w -DDYNAMIC_CRC_TABLE)
target_link_libraries(ferry_core PRIVATE zlib)
set_property(SOURCE src/base/zip/deflated.cpp src/base/zip/records.cpp src/base/zip/zlib_stream.cpp
  APPEND PROPERTY COMPILE_OPTIONS -I${ZLIB_FOLDER})
