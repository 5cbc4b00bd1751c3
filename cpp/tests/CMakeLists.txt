find_package(doctest CONFIG REQUIRED)

add_executable(jlsketch_tests allocation_test.cpp api_test.cpp runtime_test.cpp search_test.cpp)
jlsketch_use_internals(jlsketch_tests)
target_link_libraries(jlsketch_tests PRIVATE jlsketch doctest::doctest Threads::Threads)
add_test(NAME core COMMAND jlsketch_tests)

add_executable(jlsketch_digests consumer/digests.cpp)
jlsketch_configure(jlsketch_digests)
target_link_libraries(jlsketch_digests PRIVATE jlsketch)
add_test(NAME digests
         COMMAND jlsketch_digests ${PROJECT_SOURCE_DIR}/tests/fixtures/format1/digests.tsv)

# With Clang and JLSKETCH_FUZZ these are libFuzzer programs. Otherwise a driver feeds them a fixed
# set of random inputs, so that they always compile and run.
option(JLSKETCH_FUZZ "Link the fuzz targets with libFuzzer" OFF)
foreach(target codes spec sparse views)
  add_executable(fuzz_${target} fuzz/${target}.cpp)
  jlsketch_configure(fuzz_${target})
  target_link_libraries(fuzz_${target} PRIVATE jlsketch)
  if(JLSKETCH_FUZZ)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${target} PRIVATE fuzz/driver.cpp)
    add_test(NAME fuzz_${target} COMMAND fuzz_${target})
  endif()
endforeach()
