// What lets fedbench share MPI with the program that it runs in.
#pragma once

namespace fedbench {

/// Starts MPI, unless the program has. Whoever started it also finalises it, which waits for every
/// rank.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

 private:
  bool is_owner_ = false;
};

/// A copy of MPI_COMM_WORLD, whose messages meet no others. Every rank makes one together.
class Communicator {
 public:
  Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  /// The Fortran handle, for MPI_Comm_f2c.
  [[nodiscard]] int handle() const { return handle_; }

 private:
  int handle_;
};

}  // namespace fedbench
