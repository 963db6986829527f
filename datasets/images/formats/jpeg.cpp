// jpeglib.h uses FILE without including its header.
#include <cstdio>

#include <jpeglib.h>

#include <jerror.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {
namespace {

class JpegFile {
 public:
  explicit JpegFile(std::string_view file) : file_(file) {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = fail_if_pixels_are_lost;
  }
  JpegFile(const JpegFile&) = delete;
  JpegFile& operator=(const JpegFile&) = delete;
  ~JpegFile() { jpeg_destroy_decompress(&state_); }

  Picture read() {
    guarded([&] {
      jpeg_create_decompress(&state_);
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(file_.data()), file_.size());
      jpeg_save_markers(&state_, JPEG_APP0 + 1, UINT16_MAX);
      jpeg_read_header(&state_, TRUE);
    });
    const int coded = state_.num_components;
    if (coded != 1 && coded != 3 && coded != 4) throw InputError("a JPEG of unknown colours");
    Picture picture{Raster::blank(state_.image_height, state_.image_width, std::min(coded, 3))};
    for (jpeg_saved_marker_ptr marker = state_.marker_list; marker != nullptr;
         marker = marker->next) {
      const std::string_view block(reinterpret_cast<char*>(marker->data), marker->data_length);
      if (block.starts_with("Exif")) picture.orientation = exif_orientation(block);
    }
    Raster& raster = picture.raster;
    std::vector<JSAMPLE> inks(std::size_t{4} * raster.width);
    guarded([&] {
      jpeg_start_decompress(&state_);
      while (state_.output_scanline < state_.output_height) {
        JSAMPROW pixels = &raster.pixels[state_.output_scanline * raster.row_bytes()];
        JSAMPROW row = coded == 4 ? inks.data() : pixels;
        jpeg_read_scanlines(&state_, &row, 1);
        // CMYK is stored inverted, as Photoshop began and Pillow assumes.
        for (std::size_t at = 0; coded == 4 && at < raster.row_bytes(); ++at) {
          pixels[at] = (inks[at / 3 * 4 + at % 3] * inks[at / 3 * 4 + 3] + 127) / 255;
        }
      }
      jpeg_finish_decompress(&state_);
    });
    return picture;
  }

 private:
  /// libjpeg leaves by longjmp, so `calls` must own nothing that has a destructor.
  void guarded(const auto& calls) {
    if (setjmp(escape_) != 0) throw InputError(std::string("damaged JPEG: ") + message_.data());
    calls();
  }

  [[noreturn]] static void fail(j_common_ptr state) {
    auto& self = *static_cast<JpegFile*>(state->client_data);
    state->err->format_message(state, self.message_.data());
    std::longjmp(self.escape_, 1);
  }

  /// libjpeg merely warns of truncated or corrupt data, and makes up the pixels.
  static void fail_if_pixels_are_lost(j_common_ptr state, int level) {
    if (level < 0 && !static_cast<JpegFile*>(state->client_data)->is_harmless()) fail(state);
  }

  bool is_harmless() {
    const int code = errors_.msg_code;
    // A single scan that lacks more than its end marker gets a second warning.
    if (code == JWRN_JPEG_EOF) {
      return state_.input_scan_number > 0 && !jpeg_has_multiple_scans(&state_) &&
             !state_.arith_code;
    }
    if (code == JWRN_EXTRANEOUS_DATA) return state_.input_scan_number == 0 || skipped_padding();
    return code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
  }

  /// Whether the bytes that libjpeg skipped before a marker are padding: a few, or one byte many
  /// times, as cameras write. Damage instead ends a scan early and leaves coded data there.
  [[nodiscard]] bool skipped_padding() const {
    constexpr std::size_t kStrayBytes = 8;
    const std::string_view read = file_.substr(0, file_.size() - state_.src->bytes_in_buffer);
    const std::size_t count = std::min<std::size_t>(errors_.msg_parm.i[0], read.size());
    const std::string_view skipped = read.substr(read.size() - count);
    return count <= kStrayBytes ||
           count - std::ranges::count(skipped, skipped.back()) <= kStrayBytes;
  }

  std::string_view file_;
  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

Picture decode_jpeg(std::string_view file) { return JpegFile(file).read(); }

}  // namespace fedbench
