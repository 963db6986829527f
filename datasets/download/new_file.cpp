#include "datasets/download/new_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.hpp"

namespace fedbench {

NewFile::NewFile(std::filesystem::path path, std::uint64_t& allowance, const char* mode)
    : path_(std::move(path)), allowance_(allowance) {
  std::filesystem::create_directories(path_.parent_path());
  file_.reset(std::fopen(path_.c_str(), mode));
  if (!file_) fail();
}

void NewFile::write(std::string_view bytes) {
  if (bytes.size() > allowance_) throw CheckFailed("it is over twice as large as it should be");
  allowance_ -= bytes.size();
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void NewFile::finish() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) fail();
}

void NewFile::fail() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace fedbench
