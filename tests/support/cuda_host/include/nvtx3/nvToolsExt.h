// The part of NVTX that fedbench calls, declared for the host stand-in.
#pragma once

int nvtxRangePushA(const char* name);
int nvtxRangePop();
