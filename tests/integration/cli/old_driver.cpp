// A libcuda.so.1 for CUDA 11.4, whose cuInit returns $CU_INIT_STATUS.
#include <cstdlib>
#include <string>

extern "C" int cuInit(unsigned /*flags*/) {
  const char* status = std::getenv("CU_INIT_STATUS");
  return status == nullptr ? 0 : std::stoi(status);
}

extern "C" int cuDriverGetVersion(int* version) {
  *version = 11040;
  return 0;
}
