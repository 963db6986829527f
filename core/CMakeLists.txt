find_package(fmt CONFIG REQUIRED GLOBAL)
find_package(Iconv REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED GLOBAL)

fedbench_library(core PUBLIC fmt::fmt Threads::Threads PRIVATE Iconv::Iconv OpenSSL::Crypto)
