npuc_layer(api
  USES passes
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
