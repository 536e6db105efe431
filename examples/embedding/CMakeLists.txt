cmake_minimum_required(VERSION 3.25)
project(embedding CXX)

find_package(poold REQUIRED COMPONENTS pool client)

add_executable(use_pool use_pool.cc)
target_link_libraries(use_pool PRIVATE poold::pool)

add_executable(use_client use_client.cc)
target_link_libraries(use_client PRIVATE poold::client)
