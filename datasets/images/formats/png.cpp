#include <png.h>

#include <cstring>
#include <new>
#include <span>
#include <string>

#include "core/error.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {
namespace {

class PngFile {
 public:
  explicit PngFile(std::string_view file)
      : unread_(file),
        state_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore_warning)),
        info_(png_create_info_struct(state_)) {}
  PngFile(const PngFile&) = delete;
  PngFile& operator=(const PngFile&) = delete;
  ~PngFile() { png_destroy_read_struct(&state_, &info_, nullptr); }

  /// Drops alpha, and expands a palette or fewer than 8 bits.
  Picture read() {
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(state_, this, supply);
      png_read_info(state_, info_);
      png_set_expand(state_);
      png_set_strip_alpha(state_);
      png_set_interlace_handling(state_);
      png_read_update_info(state_, info_);
    });
    Picture picture{Raster::blank(png_get_image_height(state_, info_),
                                  png_get_image_width(state_, info_),
                                  png_get_channels(state_, info_))};
    Raster& raster = picture.raster;
    png_uint_32 exif_bytes = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(state_, info_, &exif_bytes, &exif) != 0) {
      picture.orientation = exif_orientation({reinterpret_cast<char*>(exif), exif_bytes});
    }
    if (png_get_bit_depth(state_, info_) == 8) {
      read_rows(raster.pixels, raster.height);
      return picture;
    }
    std::vector<std::uint8_t> wide(2 * raster.pixels.size());
    read_rows(wide, raster.height);
    picture.deep.resize(raster.pixels.size());
    for (std::size_t at = 0; at < picture.deep.size(); ++at) {
      picture.deep[at] = static_cast<float>(wide[2 * at] << 8 | wide[2 * at + 1]);
    }
    return picture;
  }

 private:
  void read_rows(std::span<std::uint8_t> bytes, std::size_t height) {
    std::vector<png_bytep> rows(height);
    for (std::size_t row = 0; row < height; ++row) rows[row] = &bytes[row * bytes.size() / height];
    guarded([&] { png_read_image(state_, rows.data()); });
  }

  /// libpng leaves by longjmp, so `calls` must own nothing that has a destructor.
  void guarded(const auto& calls) {
    if (setjmp(png_jmpbuf(state_)) != 0) throw InputError("damaged PNG: " + message_);
    calls();
  }

  static void supply(png_structp state, png_bytep target, std::size_t count) {
    std::string_view& unread = static_cast<PngFile*>(png_get_io_ptr(state))->unread_;
    if (count > unread.size()) png_error(state, "the file is cut short");
    std::memcpy(target, unread.data(), count);
    unread.remove_prefix(count);
  }

  [[noreturn]] static void fail(png_structp state, png_const_charp message) {
    static_cast<PngFile*>(png_get_error_ptr(state))->message_ = message;
    png_longjmp(state, 1);
  }

  /// libpng's warnings are about colour profiles and other metadata.
  static void ignore_warning(png_structp /*state*/, png_const_charp /*message*/) {}

  std::string_view unread_;
  std::string message_;
  png_structp state_;
  png_infop info_;
};

}  // namespace

Picture decode_png(std::string_view file) { return PngFile(file).read(); }

}  // namespace fedbench
