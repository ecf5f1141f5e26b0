# A project that knows only an installed fairtrain. tests/programs/test_install.py builds it.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(fairtrain 0.1 REQUIRED)
add_executable(consumer consumer.cc)
target_link_libraries(consumer PRIVATE fairtrain::fairtrain)
