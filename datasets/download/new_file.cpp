#include "datasets/download/new_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "kernels/error.hpp"

namespace fedbench {

NewFile::NewFile(std::filesystem::path path, std::uint64_t& allowance)
    : path_(std::move(path)), allowance_(allowance) {
  std::filesystem::create_directories(path_.parent_path());
  file_.reset(std::fopen(path_.c_str(), "wx"));
  if (!file_) fail();
}

void NewFile::write(std::string_view bytes) {
  if (bytes.size() > allowance_) throw CheckFailed("it is over twice as large as it should be");
  allowance_ -= bytes.size();
  hash_.add(bytes);
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

std::string NewFile::finish() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) fail();
  return hash_.finish();
}

void NewFile::fail() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace fedbench
