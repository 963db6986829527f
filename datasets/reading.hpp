// The user's settings for reading data, and the notes that the readers report back.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/images/formats/raster.hpp"

namespace fedbench {

/// A column setting with this value means that there is no such column, whatever the header says.
inline constexpr std::string_view kNoColumn = "none";
/// In a list of labels, this stands for every label that no other list has.
inline constexpr std::string_view kOtherLabels = "*";

/// Whether one id at two sites is one patient.
enum class PatientIds : std::uint8_t { unsaid, shared, per_site };

/// The settings `data.*` of the same names, which docs/data.md explains. If one is empty, the
/// reader looks for the usual names.
struct ReadingOptions {
  std::string encoding = "utf-8";
  std::string sheet;

  std::string label;
  std::string patient;
  PatientIds patient_ids = PatientIds::unsaid;
  std::string site;
  std::string split;
  std::vector<std::string> positive;
  std::vector<std::string> negative;
  std::vector<std::string> drop_labels;
  bool allow_overlap = false;

  // For images.
  std::vector<std::string> classes;
  std::string path_column;
  std::filesystem::path image_folder;
  std::vector<std::string> levels;
  std::optional<PixelRange> pixel_range;

  // For a table of patients.
  std::vector<std::string> features;
  std::vector<std::string> categorical;
  std::vector<std::string> missing;
  std::optional<char> decimal;
  bool bounds_as_limits = false;
  bool group_equal_rows = true;
  bool drop_first_level = false;  ///< data.one_hot = "drop_first"
  /// No setting: it is for a suite that takes any number of classes, a given `val` split, and a
  /// column of sites that is known by its name.
  bool many_classes = false;
};

/// Sentences on how data was read and what was left out. They go into the record, so they name no
/// file and no patient.
struct ReadingNotes {
  std::vector<std::string> sentences;
  /// The sentences that explain why release 0.1.0 gave the same files another checksum.
  std::vector<std::string> corrections;

  void add(const std::string& sentence, bool is_correction = false) {
    sentences.push_back(sentence);
    if (is_correction) corrections.push_back(sentence);
  }
};

}  // namespace fedbench
