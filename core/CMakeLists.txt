find_package(cereal CONFIG REQUIRED GLOBAL)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED GLOBAL)
find_package(Iconv REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED GLOBAL)

fedbench_library(core PUBLIC cereal::cereal fmt::fmt Threads::Threads
                 PRIVATE tomlplusplus::tomlplusplus Iconv::Iconv OpenSSL::Crypto)
