// What `data inspect` prints about images and about patients.
#pragma once

#include <string>

#include "datasets/images/scan.hpp"
#include "datasets/tables/cohort.hpp"

namespace fedbench {

std::string images_text(const ImageScan& scan);
std::string cohort_text(const Cohort& cohort);

}  // namespace fedbench
