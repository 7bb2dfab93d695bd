# Builds the examples against Runnel's package, with no Bazel:
#
#   cmake -S examples -B build -DCMAKE_PREFIX_PATH=FOLDER/runnel && cmake --build build

cmake_minimum_required(VERSION 3.16)
project(RunnelExamples CXX)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Runnel REQUIRED)

# The examples include each other as "examples/NAME.h", whatever this folder is called.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/include/examples" SYMBOLIC)

add_library(shared_code STATIC classifier.cc clothes.cc flags.cc job.cc)
target_include_directories(shared_code PUBLIC "${PROJECT_BINARY_DIR}/include")
target_include_directories(shared_code SYSTEM PRIVATE "${Runnel_PREFIX}/share/runnel/cli11")
target_link_libraries(shared_code PUBLIC Runnel::runnel)
# Optimizing CLI11 takes longer than all the rest.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O0)

foreach(example
    boosted_trees char_transformer classify_text fashion_mnist fashion_mnist_mpi fashion_mnist_ps
    fine_tune fine_tune_onnx xor)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE shared_code)
endforeach()

add_executable(embedded_server embedded_server.cc)
target_link_libraries(embedded_server PRIVATE Runnel::serving)
