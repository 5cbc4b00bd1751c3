# Builds the library for another operating system, and compiles the bindings for it too. They are
# not linked, since that would take the other system's Python.
cmake_minimum_required(VERSION 3.24)
project(cross CXX)

add_subdirectory(../../.. jlsketch)

add_executable(digests ../consumer/digests.cpp)
target_link_libraries(digests PRIVATE jlsketch::jlsketch)

file(GLOB sources ../../bindings/*.cpp)
add_library(bindings OBJECT ${sources})
jlsketch_use_internals(bindings)
target_include_directories(bindings SYSTEM PRIVATE ${PYTHON_HEADERS} ${PYBIND11_HEADERS})
target_link_libraries(bindings PRIVATE jlsketch::jlsketch)
