# tensorferry.wasm, and the glue that scripts/build.mjs bundles into each host.
add_executable(tensorferry bindings.cpp)
target_link_libraries(tensorferry PRIVATE ferry_core embind)
target_compile_definitions(tensorferry PRIVATE EMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0)
set_target_properties(tensorferry PROPERTIES SUFFIX .cjs RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(tensorferry PRIVATE
  --no-entry
  -sMODULARIZE
  # The hosts hand over a compiled module, so the glue needs nothing of Node or of a page.
  -sENVIRONMENT=web
  -sINCOMING_MODULE_JS_API=instantiateWasm
  -sFILESYSTEM=0
  -sTEXTDECODER=2
  # No eval, for the sake of content security policies.
  -sDYNAMIC_EXECUTION=0
  -sALLOW_MEMORY_GROWTH
  -sMAXIMUM_MEMORY=4GB
  # The stack lies below the data, so that an overflow traps.
  -sSTACK_SIZE=8MB
  -Wl,--stack-first
  # With names at hand, the optimiser orders functions by them, so that a template's instances compress together.
  --emit-symbol-map
  -Wl,--no-demangle
  # Large functions compress better apart, and a second round finds what the first one exposed.
  -sBINARYEN_EXTRA_PASSES=--one-caller-inline-max-function-size=60,--low-memory-unused,-Oz)
