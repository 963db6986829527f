// Each target gives its input to a parser, and checks what the parser's callers rely on. It returns
// if the input is accepted, and throws an InputError if it is refused. Anything else is a finding.
#pragma once

#include <stdexcept>
#include <string_view>

namespace fedbench::fuzz {

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

// These write files named fuzz-* into the current folder.

/// A whole archive.
void npz(std::string_view input);
/// MedMNIST's arrays with "\n--\n" between them. They are zipped here, so that every CRC is right.
void npy(std::string_view input);
/// An IDX file of images and one of labels, with "\n--\n" between them.
void idx(std::string_view input);
void safetensors(std::string_view input);
/// A model file's graph.
void graph(std::string_view input);
void manifest(std::string_view input);
/// The paths of images, one on each line. The files are empty.
void folders(std::string_view input);
/// A file of any format that decode_picture knows.
void image(std::string_view input);

void csv(std::string_view input);
/// A line with the settings, "label,positive,site,negative,feature,...", and then the table.
void cohort(std::string_view input);
/// A prevalence table after the letter P, and a list of phrases after any other.
void symptoms(std::string_view input);
void vectors(std::string_view input);

}  // namespace fedbench::fuzz
