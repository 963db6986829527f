#pragma once

namespace fedbench {

/// The whole `fedbench` command, with whatever the calling program has registered. Returns its exit
/// code.
int main(int count, const char* const* arguments);

}  // namespace fedbench
