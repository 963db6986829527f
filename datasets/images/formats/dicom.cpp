// Stored values go through the rescale and the first window, as in DICOM PS3.3 C.11.
#include <dcmtk/config/osconfig.h>
// DCMTK's other headers need osconfig.h first.
#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcfilefo.h>
#include <dcmtk/dcmdata/dcistrmb.h>
#include <dcmtk/dcmdata/dcpixel.h>
#include <dcmtk/dcmdata/dcpixseq.h>
#include <dcmtk/dcmdata/dcpxitem.h>
#include <dcmtk/dcmdata/dcrledrg.h>
#include <dcmtk/dcmimage/diregist.h>
#include <dcmtk/dcmimgle/dcmimage.h>
#include <dcmtk/dcmjpeg/djdecode.h>
#include <dcmtk/dcmjpls/djdecode.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/images/formats/picture.hpp"

namespace fedbench {
namespace {

void require_dicom(bool holds, const char* problem) {
  if (!holds) throw InputError(std::string("damaged DICOM: ") + problem);
}
void require_dicom(const OFCondition& status) { require_dicom(status.good(), status.text()); }

class DicomFile {
 public:
  explicit DicomFile(std::string_view bytes) : data_(*file_.getDataset()) {
    DcmInputBufferStream stream;
    stream.setBuffer(bytes.data(), std::ssize(bytes));
    stream.setEos();
    file_.transferInit();
    const OFCondition status = file_.read(stream);
    file_.transferEnd();
    require_dicom(status);
  }

  Picture read() {
    if (!data_.tagExists(DCM_PixelData)) throw InputError("a DICOM file that holds no image");
    if (number(DCM_NumberOfFrames, 1) > 1) {
      throw InputError("a DICOM file of several frames; save each image by itself");
    }
    const int samples = count(DCM_SamplesPerPixel);
    require_dicom(samples == 1 || samples == 3, "it is neither grey nor of three colours");
    Picture picture{.raster = Raster::blank(count(DCM_Rows), count(DCM_Columns), samples),
                    .inverted = text(DCM_PhotometricInterpretation) == "MONOCHROME1",
                    .patient = text(DCM_PatientID)};
    decompress(picture.raster);

    // DCMTK rounds a rescale to whole numbers, so we let it apply only the look-up tables.
    const bool has_table = data_.tagExistsWithValue(DCM_VOILUTSequence);
    const bool rescales = !has_table && !data_.tagExistsWithValue(DCM_ModalityLUTSequence);
    DicomImage image(&data_, EXS_LittleEndianExplicit,
                     rescales ? CIF_IgnoreModalityTransformation : 0, 0, 1);
    require_dicom(image.getStatus() == EIS_Normal, DicomImage::getString(image.getStatus()));
    if (image.isMonochrome() == 0 || has_table) {
      picture.raster = rendered(image);
      return picture;
    }
    require_dicom(samples == 1, "it is grey, but has three samples");
    picture.deep = stored_values(*image.getInterData(), picture.raster.pixels.size());
    const double slope = rescales ? number(DCM_RescaleSlope, 1) : 1;
    const double intercept = rescales ? number(DCM_RescaleIntercept, 0) : 0;
    for (float& value : picture.deep) value = static_cast<float>(value * slope + intercept);
    (void)DeepValues::of(picture.deep);  // Throws if a value is not finite.

    std::optional<PixelRange> range = apply_window(picture.deep);
    const int bits = count(DCM_BitsStored);
    if (!range && bits <= 8 && slope == 1 && intercept == 0 &&
        count(DCM_PixelRepresentation) == 0) {
      range = {0, static_cast<float>((1 << std::max(bits, 1)) - 1)};
    }
    if (!range) return picture;
    std::string patient = picture.patient;
    return {.raster = to_raster(std::move(picture), range), .patient = std::move(patient)};
  }

 private:
  std::string text(const DcmTagKey& tag) {
    OFString value;
    data_.findAndGetOFString(tag, value);
    return {value.data(), value.size()};
  }
  int count(const DcmTagKey& tag) {
    Uint16 value = 0;
    data_.findAndGetUint16(tag, value);
    return value;
  }
  double number(const DcmTagKey& tag, double absent) {
    return parse_number(trimmed(text(tag))).value_or(absent);
  }

  /// Decompresses the pixels in place in `data_`, and checks that none is missing.
  void decompress(const Raster& shape) {
    const E_TransferSyntax syntax = data_.getOriginalXfer();
    const int bits = count(DCM_BitsAllocated);
    require_dicom(bits >= 1 && bits <= 32, "its BitsAllocated is not from 1 to 32");
    if (std::string_view(DcmXfer(syntax).getXferID()).starts_with("1.2.840.10008.1.2.4.9")) {
      put_samples(decode_jpeg2000(fragments(syntax), shape), bits);
    } else if (const OFCondition status =
                   data_.chooseRepresentation(EXS_LittleEndianExplicit, nullptr);
               status.bad()) {
      throw InputError(std::string("cannot decompress this DICOM file's ") +
                       DcmXfer(syntax).getXferName() + ": " + status.text());
    }
    DcmElement* pixels = nullptr;
    require_dicom(data_.findAndGetElement(DCM_PixelData, pixels));
    const bool halved = text(DCM_PhotometricInterpretation).ends_with("422");
    const std::size_t values = halved ? shape.pixels.size() / 3 * 2 : shape.pixels.size();
    require_dicom(pixels->getLength() >= values * bits / 8, "its pixels are cut short");
  }

  std::string fragments(E_TransferSyntax syntax) {
    DcmElement* element = nullptr;
    require_dicom(data_.findAndGetElement(DCM_PixelData, element));
    auto* pixels = dynamic_cast<DcmPixelData*>(element);
    require_dicom(pixels != nullptr, "its pixels are of an unknown type");
    DcmPixelSequence* sequence = nullptr;
    require_dicom(pixels->getEncapsulatedRepresentation(syntax, nullptr, sequence));
    std::string joined;
    DcmPixelItem* item = nullptr;
    // Item 0 is the table of offsets.
    for (unsigned long index = 1; sequence->getItem(item, index).good(); ++index) {
      Uint8* bytes = nullptr;
      require_dicom(item->getUint8Array(bytes));
      if (bytes != nullptr) joined.append(reinterpret_cast<const char*>(bytes), item->getLength());
    }
    return joined;
  }

  void put_samples(const std::vector<std::int32_t>& samples, int bits) {
    require_dicom(bits == 8 || bits == 16, "its JPEG 2000 is not of 8 or 16 bits");
    if (bits == 8) {
      const std::vector<Uint8> values(samples.begin(), samples.end());
      require_dicom(data_.putAndInsertUint8Array(DCM_PixelData, values.data(), values.size()));
    } else {
      const std::vector<Uint16> values(samples.begin(), samples.end());
      require_dicom(data_.putAndInsertUint16Array(DCM_PixelData, values.data(), values.size()));
    }
    data_.putAndInsertUint16(DCM_PlanarConfiguration, 0);
    // The JPEG 2000 decoder has already converted these two colour spaces to RGB.
    if (is_one_of(text(DCM_PhotometricInterpretation), {"YBR_RCT", "YBR_ICT"})) {
      data_.putAndInsertString(DCM_PhotometricInterpretation, "RGB");
    }
  }

  static Raster rendered(DicomImage& image) {
    image.hideAllOverlays();
    const bool grey = image.isMonochrome() != 0;
    require_dicom(!grey || image.setVoiLut(0) != 0, "its VOI look-up table is faulty");
    Raster raster = Raster::blank(static_cast<std::int64_t>(image.getHeight()),
                                  static_cast<std::int64_t>(image.getWidth()), grey ? 1 : 3);
    require_dicom(image.getOutputData(raster.pixels.data(), raster.pixels.size(), 8) != 0,
                  "it cannot be rendered");
    return raster;
  }

  static std::vector<float> stored_values(const DiPixel& pixels, std::size_t count) {
    require_dicom(pixels.getCount() >= count, "its pixels are cut short");
    const auto as = [&]<class T>(T /*type*/) {
      const auto* first = static_cast<const T*>(pixels.getData());
      return std::vector<float>(first, first + count);
    };
    switch (pixels.getRepresentation()) {
      case EPR_Uint8:
        return as(Uint8());
      case EPR_Sint8:
        return as(Sint8());
      case EPR_Uint16:
        return as(Uint16());
      case EPR_Sint16:
        return as(Sint16());
      case EPR_Uint32:
        return as(Uint32());
      default:
        return as(Sint32());
    }
  }

  /// The values that the window maps to black and white, if any. A sigmoid is applied to `values`.
  std::optional<PixelRange> apply_window(std::vector<float>& values) {
    const double centre = number(DCM_WindowCenter, 0);
    const double width = number(DCM_WindowWidth, 0);
    const std::string function = text(DCM_VOILUTFunction);
    if (width > 0 && function == "SIGMOID") {
      for (float& value : values) {
        value = static_cast<float>(1 / (1 + std::exp(-4 * (value - centre) / width)));
      }
      return PixelRange{0, 1};
    }
    const PixelRange range{
        static_cast<float>(centre - width / 2),
        static_cast<float>(centre + width / 2 - (function == "LINEAR_EXACT" ? 0 : 1))};
    if (range.low < range.high && std::isfinite(range.high - range.low)) return range;
    return std::nullopt;
  }

  DcmFileFormat file_;
  DcmDataset& data_;
};

}  // namespace

Picture decode_dicom(std::string_view file) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    OFLog::configure(OFLogger::OFF_LOG_LEVEL);
    DJDecoderRegistration::registerCodecs();
    DJLSDecoderRegistration::registerCodecs();
    DcmRLEDecoderRegistration::registerCodecs();
  });
  return DicomFile(file).read();
}

}  // namespace fedbench
