# Sets JLSKETCH_XSIMD_INCLUDE_DIR, unless it is given: to Pythran's copy of xsimd in a Python
# build, else to an installed xsimd, else to a download.
set(JLSKETCH_XSIMD_INCLUDE_DIR "" CACHE PATH "The folder that holds xsimd/xsimd.hpp (14.1 or later)")

if(NOT JLSKETCH_XSIMD_INCLUDE_DIR AND JLSKETCH_PYTHON)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import pythran; print(pythran.get_include())"
    OUTPUT_VARIABLE JLSKETCH_XSIMD_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

if(NOT JLSKETCH_XSIMD_INCLUDE_DIR)
  find_package(xsimd 14.1 CONFIG QUIET)
  if(xsimd_FOUND)
    get_target_property(JLSKETCH_XSIMD_INCLUDE_DIR xsimd INTERFACE_INCLUDE_DIRECTORIES)
  else()
    include(FetchContent)
    # Only the headers are wanted: a SOURCE_SUBDIR without a CMakeLists.txt adds no targets.
    FetchContent_Declare(xsimd GIT_REPOSITORY https://github.com/xtensor-stack/xsimd.git
                         GIT_TAG 14.1.0 GIT_SHALLOW ON SOURCE_SUBDIR include)
    FetchContent_MakeAvailable(xsimd)
    set(JLSKETCH_XSIMD_INCLUDE_DIR ${xsimd_SOURCE_DIR}/include)
  endif()
endif()
