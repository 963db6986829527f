// How a run reads its data: the settings data.*, and what the record keeps of the reading.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "datasets/reading.hpp"
#include "runtime/study.hpp"

namespace fedbench {

enum class Reads : std::uint8_t { lists, images, tables, images_or_tables };

/// docs/data.md explains the rules behind these.
void declare_reading(Schema& schema, Reads kind);

/// The options from those settings `data.*` that the suite has.
ReadingOptions read_reading_options(const Settings& settings);

/// Says the notes, and fills the measurement "reading", of key and value: `positive`, where there
/// are two classes, and `pixel_range`, where there are deep images.
void record_reading(const RunContext& context, const ReadingNotes& notes,
                    std::span<const std::string> classes, std::optional<PixelRange> range = {});

/// The recorded `pixel_range`, as "LOW HIGH"; empty if there is none.
std::string pixel_range_of(const Record& record);
/// Parses "LOW HIGH". Throws InputError.
std::optional<PixelRange> parse_pixel_range(std::string_view text);

}  // namespace fedbench
