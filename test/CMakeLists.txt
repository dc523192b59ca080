find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(npuc_tests ${sources})
target_include_directories(npuc_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(npuc_tests PRIVATE npuc_cli ONNX::onnx nlohmann_json::nlohmann_json PkgConfig::images
  npuc_simd Catch2::Catch2 rapidcheck)
# One file alone knows the path, so that clones share the compiler's cache for all others.
set_source_files_properties(support/source_tree.cpp PROPERTIES
  COMPILE_DEFINITIONS NPUC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SKIP_PRECOMPILE_HEADERS ON)
# Tests spend their time in the libraries, and build much faster unoptimised.
target_compile_options(npuc_tests PRIVATE -O0)
target_precompile_headers(npuc_tests PRIVATE support/catch.h <filesystem> <map> <random> <fmt/format.h> <rapidcheck.h>)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

include(Catch)
catch_discover_tests(npuc_tests)
