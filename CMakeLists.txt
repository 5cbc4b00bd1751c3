cmake_minimum_required(VERSION 3.24...4.1)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(jlsketch VERSION ${version} LANGUAGES CXX)

option(JLSKETCH_PYTHON "Build the Python extension" OFF)
option(JLSKETCH_INSTALL "Install the library and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(JLSKETCH_TESTS "Build the C++ tests" OFF)
option(JLSKETCH_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(JLSKETCH_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 3 CONFIG REQUIRED)
endif()
find_package(Threads REQUIRED)
include(GNUInstallDirs)
include(cmake/xsimd.cmake)

# Settings for the project's own code, none of which reach a consumer.
function(jlsketch_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(MSVC)
    target_compile_options(${target} PRIVATE /W3 /fp:precise /Zc:preprocessor /Zc:__cplusplus /bigobj)
    # A constexpr std::mutex crashes where another package has loaded an older msvcp140.dll.
    target_compile_definitions(${target} PRIVATE NOMINMAX _CRT_SECURE_NO_WARNINGS
                                                 _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
  else()
    # Fused or reordered arithmetic would change the bits that the format fixes.
    target_compile_options(${target} PRIVATE -Wall -Wextra -fno-fast-math -ffp-contract=off)
  endif()
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${JLSKETCH_WERROR})
endfunction()

function(jlsketch_use_internals target)
  jlsketch_configure(${target})
  target_include_directories(${target} PRIVATE ${jlsketch_SOURCE_DIR}/cpp/src
                                               ${jlsketch_SOURCE_DIR}/cpp/include)
  target_include_directories(${target} SYSTEM PRIVATE ${JLSKETCH_XSIMD_INCLUDE_DIR})
endfunction()

add_library(jlsketch
  cpp/src/codes/codec.cpp
  cpp/src/codes/quantizer.cpp
  cpp/src/data/dense.cpp
  cpp/src/data/sparse.cpp
  cpp/src/evaluation/tally.cpp
  cpp/src/families.cpp
  cpp/src/hadamard/fwht.cpp
  cpp/src/linalg/sweep.cpp
  cpp/src/linalg/waves.cpp
  cpp/src/maps/column_map.cpp
  cpp/src/maps/csr_result.cpp
  cpp/src/maps/dense_map.cpp
  cpp/src/maps/families/achlioptas.cpp
  cpp/src/maps/families/fjlt.cpp
  cpp/src/maps/families/gaussian.cpp
  cpp/src/maps/families/rademacher.cpp
  cpp/src/maps/families/rotation.cpp
  cpp/src/maps/families/sparse_jl.cpp
  cpp/src/maps/families/srht.cpp
  cpp/src/maps/finite.cpp
  cpp/src/maps/map.cpp
  cpp/src/maps/sparse_map.cpp
  cpp/src/preprocessing.cpp
  cpp/src/projection.cpp
  cpp/src/runtime/cpus.cpp
  cpp/src/runtime/isa.cpp
  cpp/src/runtime/libstdcxx.cpp
  cpp/src/runtime/parallel.cpp
  cpp/src/runtime/scratch.cpp
  cpp/src/search/code_table.cpp
  cpp/src/search/corpus.cpp
  cpp/src/search/dense_scorer.cpp
  cpp/src/search/driver.cpp
  cpp/src/search/estimate_scorer.cpp
  cpp/src/search/index.cpp
  cpp/src/search/parts.cpp
  cpp/src/search/projections.cpp
  cpp/src/search/row_checks.cpp
  cpp/src/search/sign_filter.cpp
  cpp/src/search/sparse_scorer.cpp
  cpp/src/spec.cpp
  cpp/src/tokens.cpp)
add_library(jlsketch::jlsketch ALIAS jlsketch)
jlsketch_use_internals(jlsketch)
target_include_directories(jlsketch INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(jlsketch PRIVATE JLSKETCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(jlsketch PRIVATE Threads::Threads)
if(BUILD_SHARED_LIBS)
  target_compile_definitions(jlsketch PUBLIC JLSKETCH_SHARED)
  set_target_properties(jlsketch PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
include(cmake/kernels.cmake)

if(JLSKETCH_PYTHON)
  pybind11_add_module(_core NO_EXTRAS
    cpp/bindings/arguments.cpp
    cpp/bindings/data.cpp
    cpp/bindings/draws.cpp
    cpp/bindings/ids.cpp
    cpp/bindings/linalg.cpp
    cpp/bindings/maps.cpp
    cpp/bindings/module.cpp
    cpp/bindings/quantizer.cpp
    cpp/bindings/search.cpp
    cpp/bindings/tally.cpp
    cpp/bindings/tokens.cpp)
  jlsketch_use_internals(_core)
  target_link_libraries(_core PRIVATE jlsketch)
  install(TARGETS _core LIBRARY DESTINATION .)
endif()

if(JLSKETCH_INSTALL)
  include(cmake/install.cmake)
endif()

if(JLSKETCH_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
