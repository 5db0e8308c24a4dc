# Every build compiles the targets and runs their seeds. Only the fuzz preset has libFuzzer.
add_library(fuzz_targets OBJECT)
jobmeter_add_folders(fuzz_targets targets)
target_link_libraries(fuzz_targets PUBLIC jobmeter_experiment)
target_compile_definitions(fuzz_targets PRIVATE JOBMETER_RECORDINGS="${PROJECT_SOURCE_DIR}/tests/recordings")

add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE fuzz_targets)
add_test(NAME Fuzz.EachTargetAcceptsItsSeeds COMMAND fuzz_seeds corpus)

if(JOBMETER_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer libfuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT libfuzzer.cpp)
endif()
target_link_libraries(fuzzer PRIVATE fuzz_targets)
