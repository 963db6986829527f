#include "datasets/libraries.hpp"

#include <curl/curl.h>
#include <dcmtk/config/osconfig.h>
#include <fmt/format.h>
#include <openjpeg.h>
#include <png.h>
#include <zip.h>

#include <cstdio>
// jpeglib.h uses FILE without including its header.
#include <jpeglib.h>

namespace fedbench {

std::map<std::string, std::string> dataset_libraries() {
  return {{"DCMTK", PACKAGE_VERSION},
          {"OpenJPEG", opj_version()},
          {"libcurl", curl_version_info(CURLVERSION_NOW)->version},
          {"libjpeg", fmt::format("API {}", JPEG_LIB_VERSION)},
          {"libpng", png_get_libpng_ver(nullptr)},
          {"libzip", zip_libzip_version()}};
}

}  // namespace fedbench
