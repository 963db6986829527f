#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace fedbench::cpu {

/// Flushes this thread's subnormal results to zero while it lives. On x86 they cost a hundred
/// cycles each, and a dead unit's Adam moments decay into them.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(before_); }

 private:
  unsigned before_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

}  // namespace fedbench::cpu
