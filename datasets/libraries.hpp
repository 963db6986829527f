#pragma once

#include <map>
#include <string>

namespace fedbench {

/// Name to version, of the libraries that read and fetch data.
std::map<std::string, std::string> dataset_libraries();

}  // namespace fedbench
