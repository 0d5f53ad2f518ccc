# schema/NAME.fbs becomes "schema/NAME_generated.h", and schema/NAME.proto becomes "schema/NAME.pb.h".
# Schemas include each other by bare file name.
set(schema_source ${PROJECT_SOURCE_DIR}/schema)
set(schema_output ${FERRY_GENERATED}/schema)
target_include_directories(ferry_core SYSTEM PUBLIC ${schema_output})

file(GLOB flatbuffer_schemas CONFIGURE_DEPENDS ${schema_source}/*.fbs)
foreach(schema IN LISTS flatbuffer_schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${schema_output}/${name}_generated.h
    COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums --reflect-names --no-warnings -o ${schema_output} ${schema}
    DEPENDS ${flatbuffer_schemas}
    VERBATIM)
  target_sources(ferry_core PRIVATE ${schema_output}/${name}_generated.h)
endforeach()

file(GLOB protobuf_schemas CONFIGURE_DEPENDS ${schema_source}/*.proto)
foreach(schema IN LISTS protobuf_schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${schema_output}/${name}.pb.h ${schema_output}/${name}.pb.cc
    COMMAND ${PROTOC} --cpp_out=lite:${schema_output} -I ${schema_source} ${schema}
    DEPENDS ${protobuf_schemas}
    VERBATIM)
  target_sources(ferry_core PRIVATE ${schema_output}/${name}.pb.h ${schema_output}/${name}.pb.cc)
  set_source_files_properties(${schema_output}/${name}.pb.cc PROPERTIES COMPILE_OPTIONS -w)
endforeach()
