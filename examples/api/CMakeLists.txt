cmake_minimum_required(VERSION 3.25)
project(classify LANGUAGES CXX)

# With -DNPUC_GIT=URL, npuc is built from a clone. Otherwise it must be installed.
if(NPUC_GIT)
  include(FetchContent)
  FetchContent_Declare(npuc GIT_REPOSITORY ${NPUC_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(npuc)
else()
  find_package(npuc REQUIRED)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE npuc::npuc)
