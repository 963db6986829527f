#pragma once

namespace cuda_host {

/// Tells the profiler that a kernel, a copy or a graph has been queued. The caller holds the lock.
void note_work();

}  // namespace cuda_host
