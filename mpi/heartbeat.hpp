// Ends a job whose rank has frozen or whose link is cut, however long healthy work may take.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "mpi/deadline.hpp"
#include "mpi/session.hpp"

namespace fedbench {

/// A thread that exchanges empty messages with rank 0, and with the ranks that this one's sums go
/// through. If one of those falls silent, it names that rank and ends all with exit code 69.
class Heartbeat {
 public:
  /// Every rank makes one, together. `hosts` has each rank's host.
  Heartbeat(int rank, std::vector<std::string> hosts);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  /// Waits until its peers stop too, and watches them meanwhile.
  ~Heartbeat();

  /// Every rank sets the same limit, at about the same time.
  void set_limit(Seconds limit);

 private:
  void watch();
  void send_to_peers(int tag) const;
  void listen();
  void end_if_silent(bool may_call_mpi) const;

  int rank_;
  std::vector<std::string> hosts_;
  Communicator channel_;
  std::vector<int> peers_;
  std::map<int, int> silent_ticks_;  ///< Of each peer that has not said goodbye.

  std::mutex mutex_;
  std::condition_variable changed_;
  Seconds limit_{300};
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace fedbench
