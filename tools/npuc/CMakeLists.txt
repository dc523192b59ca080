# Everything but main() is a library, so that tests can drive the command line in process.
npuc_layer(cli
  USES passes
  LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json)
npuc_embed(npuc_cli embeddedSampleNodes ${CMAKE_CURRENT_SOURCE_DIR}/sample_nodes.txt)
npuc_embed(npuc_cli embeddedReportFiles ${CMAKE_CURRENT_SOURCE_DIR}/profile/report/*)
target_compile_definitions(npuc_cli PRIVATE NPUC_VERSION="${PROJECT_VERSION}")

add_executable(npuc main.cpp)
target_link_libraries(npuc PRIVATE npuc_cli)
