cmake_minimum_required(VERSION 3.22)
project(example_plugin LANGUAGES CXX)

find_package(fairtrain REQUIRED)
fairtrain_add_plugin(example plugin.cc)
