find_package(OpenSSL REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
fedbench_library(federation SOURCES ${sources}
                 PUBLIC fedbench_datasets fedbench_runtime PRIVATE OpenSSL::Crypto)
