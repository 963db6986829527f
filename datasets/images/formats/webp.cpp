#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "core/error.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {

Picture decode_webp(std::string_view file) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0) throw InputError("damaged WebP");
  Picture picture{Raster::blank(height, width, 3)};
  std::vector<std::uint8_t>& pixels = picture.raster.pixels;
  if (WebPDecodeRGBInto(data.bytes, data.size, pixels.data(), pixels.size(), 3 * width) ==
      nullptr) {
    throw InputError("damaged or animated WebP");
  }
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  WebPChunkIterator exif{};
  if (chunks && WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0) {
    picture.orientation =
        exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return picture;
}

}  // namespace fedbench
