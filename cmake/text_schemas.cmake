# NAME.proto also becomes "schema/NAME_fields.h", the table by which src/formats/encodings/text_proto reads its text forms.
find_program(NODE node REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set(field_tables ${PROJECT_SOURCE_DIR}/scripts/field_tables.mjs)

file(GLOB text_schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/formats/*/*.proto)
foreach(schema IN LISTS text_schemas)
  cmake_path(GET schema STEM name)
  set(header ${FERRY_GENERATED}/schema/${name}_fields.h)
  add_custom_command(OUTPUT ${header} COMMAND ${NODE} ${field_tables} ${PROTOC} ${schema} ${header}
    DEPENDS ${schema} ${field_tables} VERBATIM)
  target_sources(ferry_core PRIVATE ${header})
endforeach()
