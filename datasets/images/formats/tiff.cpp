#include <tiffio.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/error.hpp"
#include "datasets/images/formats/memory_file.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {
namespace {

TIFF* open_tiff(MemoryFile& file) {
  const TIFFReadWriteProc read = [](thandle_t handle, void* target, tmsize_t count) {
    return static_cast<tmsize_t>(MemoryFile::at(handle).read(target, count));
  };
  return TIFFClientOpen(
      "", "rm", &file, read, read,
      [](thandle_t handle, toff_t offset, int whence) {
        return MemoryFile::at(handle).seek(offset, whence);
      },
      [](thandle_t /*handle*/) { return 0; },
      [](thandle_t handle) -> toff_t { return MemoryFile::at(handle).bytes.size(); }, nullptr,
      nullptr);
}

[[noreturn]] void refuse_tiff() { throw InputError("damaged TIFF, or one of a rare kind"); }

template <class T>
T tiff_field(TIFF* tiff, ttag_t tag, T absent = 0) {
  TIFFGetFieldDefaulted(tiff, tag, &absent);
  return absent;
}

/// Reads a TIFF of any colour model, with at most 8 bits a channel.
void read_shallow_tiff(TIFF* tiff, Raster& raster) {
  // We drop alpha. Marking it as premultiplied keeps libtiff from multiplying the colours by it.
  std::uint16_t extras = 0;
  std::uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds) != 0 && extras == 1) {
    const std::uint16_t associated = EXTRASAMPLE_ASSOCALPHA;
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &associated);
  }
  TIFFSetField(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
  std::vector<std::uint32_t> packed(raster.pixels.size() / raster.channels);
  if (TIFFReadRGBAImageOriented(tiff, raster.width, raster.height, packed.data(),
                                ORIENTATION_TOPLEFT, /*stop_on_error=*/1) == 0) {
    refuse_tiff();
  }
  for (std::size_t at = 0; at < raster.pixels.size(); ++at) {
    raster.pixels[at] = packed[at / raster.channels] >> (8 * (at % raster.channels));
  }
}

/// A strip is read as a tile of the image's width.
template <class Value>
std::vector<float> read_deep_tiff(TIFF* tiff, const Raster& shape) {
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const std::size_t width = shape.width;
  const std::size_t height = shape.height;
  const std::size_t across = tiled ? tiff_field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH) : width;
  const std::size_t down =
      tiled ? tiff_field<std::uint32_t>(tiff, TIFFTAG_TILELENGTH)
            : std::min<std::size_t>(height, tiff_field<std::uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP));
  const bool planar =
      tiff_field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const std::size_t stride = planar ? 1 : tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL);
  std::vector<Value> tile(Raster::blank(down, across, 1).pixels.size() * stride);
  const auto tile_bytes = static_cast<tmsize_t>(tile.size() * sizeof(Value));
  std::vector<float> values(shape.pixels.size());
  for (int channel = 0; channel < shape.channels; ++channel) {
    const int plane = planar ? channel : 0;
    for (std::size_t top = 0; top < height; top += down) {
      for (std::size_t left = 0; left < width; left += across) {
        const tmsize_t read =
            tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane),
                                        tile.data(), tile_bytes)
                  : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), tile.data(),
                                         tile_bytes);
        if (read < 0) refuse_tiff();
        for (std::size_t y = top; y < std::min(top + down, height); ++y) {
          for (std::size_t x = left; x < std::min(left + across, width); ++x) {
            values[(y * width + x) * shape.channels + channel] = static_cast<float>(
                tile[((y - top) * across + x - left) * stride + channel - plane]);
          }
        }
      }
    }
  }
  return values;
}

std::vector<float> read_deep_tiff(TIFF* tiff, const Raster& shape, int bits) {
  const int format = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  if (bits == 16 && format == SAMPLEFORMAT_UINT) return read_deep_tiff<std::uint16_t>(tiff, shape);
  if (bits == 16 && format == SAMPLEFORMAT_INT) return read_deep_tiff<std::int16_t>(tiff, shape);
  if (bits == 32 && format == SAMPLEFORMAT_UINT) return read_deep_tiff<std::uint32_t>(tiff, shape);
  if (bits == 32 && format == SAMPLEFORMAT_INT) return read_deep_tiff<std::int32_t>(tiff, shape);
  if (bits == 32 && format == SAMPLEFORMAT_IEEEFP) return read_deep_tiff<float>(tiff, shape);
  refuse_tiff();
}

}  // namespace

Picture decode_tiff(std::string_view file) {
  constexpr int kMaxSamples = 4;
  [[maybe_unused]] static const std::array kOldHandlers{TIFFSetErrorHandler(nullptr),
                                                        TIFFSetWarningHandler(nullptr)};
  MemoryFile bytes{file};
  const std::unique_ptr<TIFF, void (*)(TIFF*)> owned(open_tiff(bytes), TIFFClose);
  TIFF* tiff = owned.get();
  if (tiff == nullptr) refuse_tiff();
  const int colours = tiff_field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const int samples = tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL);
  const int bits = tiff_field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const bool grey = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE;
  if (samples > (grey ? 2 : kMaxSamples)) refuse_tiff();
  Picture picture{
      .raster = Raster::blank(tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
                              tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH), grey ? 1 : 3),
      .inverted = colours == PHOTOMETRIC_MINISWHITE,
      .orientation = tiff_field<std::uint16_t>(tiff, TIFFTAG_ORIENTATION)};
  if (bits <= 8) {
    read_shallow_tiff(tiff, picture.raster);
  } else if (grey || (colours == PHOTOMETRIC_RGB && samples >= 3)) {
    picture.deep = read_deep_tiff(tiff, picture.raster, bits);
  } else {
    refuse_tiff();
  }
  if (TIFFReadDirectory(tiff) != 0 &&
      (tiff_field<std::uint32_t>(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) {
    throw InputError("a TIFF of several pages; save each image by itself");
  }
  return picture;
}

}  // namespace fedbench
