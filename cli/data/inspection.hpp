// What `data inspect` prints about images and about patients.
#pragma once

#include <string>

#include "datasets/cohort.hpp"
#include "datasets/image_survey.hpp"

namespace fedbench {

std::string images_text(const Catalogue& catalogue, const ImageSurvey& survey);
std::string cohort_text(const Cohort& cohort);

}  // namespace fedbench
