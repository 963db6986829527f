// Decodes the JPEG 2000 inside DICOM files, for which DCMTK has no decoder.
#include <openjpeg.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/error.hpp"
#include "datasets/images/formats/memory_file.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {
namespace {

OPJ_SIZE_T read_codestream(void* target, OPJ_SIZE_T count, void* file) {
  const std::size_t read = MemoryFile::at(file).read(target, count);
  return read > 0 ? read : SIZE_MAX;
}

OPJ_OFF_T skip_codestream(OPJ_OFF_T count, void* file) {
  MemoryFile::at(file).seek(count, SEEK_CUR);
  return count;
}

}  // namespace

std::vector<std::int32_t> decode_jpeg2000(std::string_view stream, const Raster& shape) {
  // Some writers wrap the codestream in a JP2 file, which the standard forbids.
  stream.remove_prefix(std::min(stream.find("\xFF\x4F\xFF\x51"), stream.size()));
  MemoryFile file{stream};
  const std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> input(
      opj_stream_default_create(OPJ_TRUE), opj_stream_destroy);
  opj_stream_set_user_data(input.get(), &file, nullptr);
  opj_stream_set_user_data_length(input.get(), stream.size());
  opj_stream_set_read_function(input.get(), read_codestream);
  opj_stream_set_skip_function(input.get(), skip_codestream);
  const std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec(
      opj_create_decompress(OPJ_CODEC_J2K), opj_destroy_codec);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t* image = nullptr;
  const bool has_header = opj_setup_decoder(codec.get(), &parameters) != 0 &&
                          opj_read_header(input.get(), codec.get(), &image) != 0;
  const std::unique_ptr<opj_image_t, void (*)(opj_image_t*)> owned(image, opj_image_destroy);
  const auto has_shape = [&](const opj_image_comp_t& plane) {
    return std::cmp_equal(plane.w, shape.width) && std::cmp_equal(plane.h, shape.height);
  };
  if (!has_header || std::cmp_not_equal(image->numcomps, shape.channels) ||
      !std::all_of(image->comps, image->comps + image->numcomps, has_shape) ||
      opj_decode(codec.get(), input.get(), image) == 0) {
    throw InputError("damaged DICOM: its JPEG 2000 is corrupt, or not of the size that it states");
  }
  std::vector<std::int32_t> samples(shape.pixels.size());
  for (std::size_t at = 0; at < samples.size(); ++at) {
    samples[at] = image->comps[at % shape.channels].data[at / shape.channels];
  }
  return samples;
}

}  // namespace fedbench
