# A project of its own, built against an installed fedbench. See docs/extending.md.
cmake_minimum_required(VERSION 3.25)
project(my_fedbench LANGUAGES CXX)

find_package(fedbench CONFIG REQUIRED)

# The whole fedbench command, and whatever these files register.
add_executable(my_fedbench main.cpp kernel.cpp model.cpp strategy.cpp suite.cpp)
target_link_libraries(my_fedbench PRIVATE fedbench::fedbench)

add_executable(sweep sweep.cpp)
target_link_libraries(sweep PRIVATE fedbench::fedbench)
