set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(span_cost span_cost.cpp)
target_link_libraries(span_cost PRIVATE jobmeter::jobmeter jobmeter_os_libc)

add_executable(read_floor read_floor.cpp)
target_link_libraries(read_floor PRIVATE jobmeter_os_libc)
