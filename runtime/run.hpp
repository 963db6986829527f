// The library's way in. See docs/extending.md.
#pragma once

#include "record/record.hpp"
#include "runtime/run_options.hpp"

namespace fedbench {

/// Does what `fedbench run` does, but prints no summary, and returns the record, which on rank 0 is
/// whole. Every rank calls it, any number of times and from one thread; the first call starts MPI.
/// Throws InputError, on every rank, for bad settings or data. After any other exception the other
/// ranks may still be working, so call World::abort.
Record run(const RunOptions& options);

}  // namespace fedbench
