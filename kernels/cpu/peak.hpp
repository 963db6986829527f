#pragma once

namespace fedbench::cpu {

/// A few milliseconds of float32 multiply-adds in registers, on the calling thread, at the widest
/// vectors. Returns the FLOPs done. Throws CheckFailed if their result is wrong.
double multiply_add_burst();

}  // namespace fedbench::cpu
