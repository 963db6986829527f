#include <FreeImage.h>

#include <memory>

#include "core/error.hpp"
#include "datasets/images/formats/memory_file.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {
namespace {

using Bitmap = std::unique_ptr<FIBITMAP, void (*)(FIBITMAP*)>;

Bitmap whole_bitmap(FIBITMAP* bitmap) {
  if (bitmap == nullptr) throw InputError("damaged BMP or PNM, or one of a rare kind");
  return {bitmap, FreeImage_Unload};
}

Bitmap load_bitmap(std::string_view bytes, int flags) {
  FreeImageIO io{
      [](void* target, unsigned size, unsigned count, fi_handle file) -> unsigned {
        return size == 0 ? 0 : MemoryFile::at(file).read(target, std::size_t{size} * count) / size;
      },
      nullptr,
      [](fi_handle file, long offset, int whence) {
        MemoryFile::at(file).seek(offset, whence);
        return 0;
      },
      [](fi_handle file) { return static_cast<long>(MemoryFile::at(file).position); }};
  MemoryFile file{bytes};
  Bitmap bitmap = whole_bitmap(
      FreeImage_LoadFromHandle(bytes.starts_with('B') ? FIF_BMP : FIF_PGMRAW, &io, &file, flags));
  // FreeImage invents the missing pixels of a truncated file, and reports no error.
  if (file.read_past_end) throw InputError("damaged BMP or PNM: the file is cut short");
  return bitmap;
}

}  // namespace

Picture decode_bmp_or_pnm(std::string_view file) {
  const Bitmap header = load_bitmap(file, FIF_LOAD_NOPIXELS);
  const bool deep = FreeImage_GetImageType(header.get()) == FIT_UINT16;
  Picture picture{Raster::blank(FreeImage_GetHeight(header.get()), FreeImage_GetWidth(header.get()),
                                deep ? 1 : 3)};
  Bitmap bitmap = load_bitmap(file, 0);
  if (FreeImage_GetImageType(bitmap.get()) == FIT_RGB16)
    throw InputError("a deep PPM; save it as PNG");
  if (!deep) bitmap = whole_bitmap(FreeImage_ConvertTo24Bits(bitmap.get()));
  const int width = picture.raster.width;
  std::uint8_t* next = picture.raster.pixels.data();
  for (int row = picture.raster.height; row-- > 0;) {  // FreeImage stores rows bottom-up.
    const BYTE* line = FreeImage_GetScanLine(bitmap.get(), row);
    const auto* wide = reinterpret_cast<const WORD*>(line);
    if (deep) picture.deep.insert(picture.deep.end(), wide, wide + width);
    for (int x = 0; !deep && x < width; ++x) {
      for (const int colour : {FI_RGBA_RED, FI_RGBA_GREEN, FI_RGBA_BLUE})
        *next++ = line[3 * x + colour];
    }
  }
  return picture;
}

}  // namespace fedbench
