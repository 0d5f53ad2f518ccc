# In a format's folder, NAME.fbs becomes "schema/NAME_generated.h", which also holds the schema itself in binary form,
# and NAME.proto becomes "schema/NAME.pb.h".
set(schema_source ${PROJECT_SOURCE_DIR}/src/formats/*)
set(schema_output ${FERRY_GENERATED}/schema)
target_include_directories(ferry_core SYSTEM PUBLIC ${schema_output})

file(GLOB flatbuffer_schemas CONFIGURE_DEPENDS ${schema_source}/*.fbs)
foreach(schema IN LISTS flatbuffer_schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${schema_output}/${name}_generated.h
    COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums --bfbs-gen-embed --no-warnings -o ${schema_output} ${schema}
    BYPRODUCTS ${schema_output}/${name}_bfbs_generated.h
    DEPENDS ${schema}
    VERBATIM)
  target_sources(ferry_core PRIVATE ${schema_output}/${name}_generated.h)
endforeach()

file(GLOB protobuf_schemas CONFIGURE_DEPENDS ${schema_source}/*.proto)
foreach(schema IN LISTS protobuf_schemas)
  cmake_path(GET schema STEM name)
  cmake_path(GET schema PARENT_PATH folder)
  add_custom_command(
    OUTPUT ${schema_output}/${name}.pb.h ${schema_output}/${name}.pb.cc
    COMMAND ${PROTOC} --cpp_out=lite:${schema_output} -I ${folder} ${schema}
    DEPENDS ${schema}
    VERBATIM)
  target_sources(ferry_core PRIVATE ${schema_output}/${name}.pb.h ${schema_output}/${name}.pb.cc)
  set_source_files_properties(${schema_output}/${name}.pb.cc PROPERTIES COMPILE_OPTIONS -w SKIP_PRECOMPILE_HEADERS ON)
endforeach()
