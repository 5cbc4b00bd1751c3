# The library, its headers and its CMake package. A wheel holds them inside the Python package.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/jlsketch)

install(TARGETS jlsketch EXPORT jlsketch)
install(DIRECTORY cpp/include/ TYPE INCLUDE)
install(EXPORT jlsketch NAMESPACE jlsketch:: FILE jlsketchTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(jlsketchConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/jlsketchConfig.cmake ${PROJECT_BINARY_DIR}/jlsketchConfigVersion.cmake
        DESTINATION ${package_dir})
