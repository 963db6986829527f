#include "datasets/dicom.hpp"

#include <array>
#include <fstream>
#include <string_view>

#include "kernels/error.hpp"

namespace fedbench {

void refuse_dicom(const std::filesystem::path& file) {
  constexpr std::size_t kPreamble = 128;
  std::error_code ignored;
  // Reading from a pipe would wait, or take bytes from its reader.
  if (!std::filesystem::is_regular_file(file, ignored)) return;
  std::array<char, kPreamble + 4> start{};
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  if (!std::string_view(start.data(), start.size()).ends_with("DICM")) return;
  throw InputError(
      file.string() +
      " is a DICOM file, which fedbench does not read. Convert each image to PNG, in a new folder. "
      "With DCMTK (the package dcmtk):\n"
      "  dcmj2pnm --write-png --min-max-window IMAGE.dcm IMAGE.png");
}

}  // namespace fedbench
