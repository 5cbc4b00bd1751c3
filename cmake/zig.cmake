# A toolchain that cross-compiles with the ziglang package of the Python that is given:
#   cmake --toolchain cmake/zig.cmake -DZIG_PYTHON=python -DZIG_TARGET=x86_64-windows-gnu
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG_PYTHON ZIG_TARGET)
if(ZIG_TARGET MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
else()
  set(CMAKE_SYSTEM_NAME Generic)  # Darwin would have CMake look for Apple's own tools
endif()

set(zig ${ZIG_PYTHON} -m ziglang)
set(CMAKE_CXX_COMPILER ${zig} c++ -target ${ZIG_TARGET})
list(JOIN zig " " zig)
set(CMAKE_CXX_ARCHIVE_CREATE "${zig} ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
