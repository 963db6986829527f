// The provenance finds this function by its C name in the NCCL module.
extern "C" int ncclGetVersion(int* version) {  // NOLINT(readability-identifier-naming)
  *version = 22809;
  return 0;
}
