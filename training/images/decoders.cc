#include "training/images/decoders.h"

#include <cstdio>
// The others need FILE, and then jpeglib.h, to come first.
#include <jpeglib.h>
// Its messages.
#include <jerror.h>
#include <png.h>

#include <algorithm>
#include <array>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/file_formats.h"

namespace runnel::images::internal {
namespace {

// Each scan of a progressive JPEG is a pass over the whole image, and may take only a few bytes.
constexpr int kMaxScans = 500;

Status CheckSize(int64_t height, int64_t width) {
  if (height * width <= kMaxPixels) return OkStatus();
  return ResourceExhausted("an image of ", width, "x", height, " is past the limit of 2^27 pixels");
}

[[noreturn]] void FailPng(png_structp /*png*/, const char* message) {
  if (absl::StrContains(message, "memory")) throw std::bad_alloc();
  throw StatusError(DataLoss("the PNG is damaged: ", message));
}

void ReadPngBytes(png_structp png, png_bytep to, size_t count) {
  std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.size() < count) FailPng(png, "it is truncated");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
}

[[noreturn]] void FailJpeg(j_common_ptr jpeg) {
  const int code = jpeg->err->msg_code;
  if (code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
  std::array<char, JMSG_LENGTH_MAX> message;
  jpeg->err->format_message(jpeg, message.data());
  const bool is_unsupported =
      code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED || code == JERR_CONVERSION_NOTIMPL;
  throw StatusError(is_unsupported ? Unimplemented("the JPEG is of a rare kind: ", message.data())
                                   : DataLoss("the JPEG is damaged: ", message.data()));
}

// libjpeg also only warns of a file that ends early, and makes the rest grey.
void NoteJpegWarning(j_common_ptr jpeg, int /*level*/) {
  if (jpeg->err->msg_code == JWRN_JPEG_EOF) FailJpeg(jpeg);
}

void LimitScans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans)
    throw StatusError(ResourceExhausted("the JPEG is past the limit of ", kMaxScans, " scans"));
}

// Adobe's files hold each ink's complement.
void ConvertInks(std::span<const uint8_t> inks, bool is_adobe, int channels, uint8_t* to) {
  const auto paper = [&](size_t i) { return is_adobe ? inks[i] : 255 - inks[i]; };
  for (size_t i = 0; i < inks.size(); i += 4, to += channels) {
    std::array<int, 3> rgb;
    for (size_t c = 0; c < 3; ++c) rgb[c] = paper(i + c) * paper(i + 3) / 255;
    if (channels == 3) {
      std::ranges::copy(rgb, to);
    } else {
      *to = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;  // ITU-R BT.601.
    }
  }
}

// Asks libpng for what the options want, and gives the number of channels that this makes.
int SetPngTransforms(png_structp png, png_infop info, const DecodeOptions& options) {
  const bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
  const int palette_channels = png_get_valid(png, info, PNG_INFO_tRNS) != 0 ? 4 : 3;
  const int own_channels = has_palette ? palette_channels : png_get_channels(png, info);
  const int channels = options.channels == 0 ? own_channels : options.channels;
  png_set_expand(png);
  if (options.keeps_16_bits) {
    png_set_swap(png);
  } else {
    png_set_strip_16(png);
  }
  if (channels % 2 == 0) {
    png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
  } else {
    png_set_strip_alpha(png);
  }
  if (own_channels < 3 && channels >= 3) png_set_gray_to_rgb(png);
  if (own_channels >= 3 && channels < 3)
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  return channels;
}

// libpng's simplified interface would convert the samples to sRGB.
StatusOr<Tensor> DecodePng(std::string_view bytes, const DecodeOptions& options) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, FailPng,
                                           [](png_structp, const char* /*warning*/) {});
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) return ResourceExhausted("out of memory");
  png_set_read_fn(png, &bytes, ReadPngBytes);
  // A few kilobytes of compressed text can inflate to megabytes, in each of many chunks.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER,
                              reinterpret_cast<png_const_bytep>("zTXt\0iTXt"), 2);
  png_read_info(png, info);
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  RUNNEL_RETURN_IF_ERROR(CheckSize(height, width));

  const int channels = SetPngTransforms(png, info, options);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const DType dtype = png_get_bit_depth(png, info) == 16 ? DType::kUInt16 : DType::kUInt8;
  const int64_t row_bytes = width * channels * SizeOf(dtype);
  if (std::cmp_not_equal(png_get_rowbytes(png, info), row_bytes))
    return Internal("libpng gives rows of another size than was asked");

  RUNNEL_ASSIGN_OR_RETURN(Tensor image, Tensor::Zeros(dtype, {height, width, channels}));
  auto* const pixels = static_cast<uint8_t*>(MutableData(image));
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t row = 0; row < height; ++row) png_read_row(png, pixels + row * row_bytes, nullptr);
  }
  return image;
}

// TurboJPEG's interface tells only the first warning, which would hide a truncation.
StatusOr<Tensor> DecodeJpeg(std::string_view bytes, const DecodeOptions& options) {
  if (options.channels == 4) return InvalidArgument("a JPEG cannot give 4 channels");
  jpeg_error_mgr errors;
  jpeg_decompress_struct jpeg = {};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = FailJpeg;
  errors.emit_message = NoteJpegWarning;
  const absl::Cleanup destroy = [&] { jpeg_destroy_decompress(&jpeg); };
  jpeg_create_decompress(&jpeg);
  jpeg_progress_mgr progress = {};
  progress.progress_monitor = LimitScans;
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&jpeg, /*require_image=*/TRUE);
  RUNNEL_RETURN_IF_ERROR(CheckSize(jpeg.image_height, jpeg.image_width));

  const int channels = options.channels != 0 ? options.channels : jpeg.num_components == 1 ? 1 : 3;
  const bool has_inks = jpeg.jpeg_color_space == JCS_CMYK || jpeg.jpeg_color_space == JCS_YCCK;
  jpeg.out_color_space = has_inks ? JCS_CMYK : channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg.scale_denom = options.ratio;
  jpeg.do_fancy_upsampling = options.fancy_upsampling ? TRUE : FALSE;
  jpeg.dct_method = options.fast_dct ? JDCT_IFAST : JDCT_ISLOW;
  jpeg_calc_output_dimensions(&jpeg);
  const int64_t height = jpeg.output_height;
  const int64_t width = jpeg.output_width;
  RUNNEL_ASSIGN_OR_RETURN(Tensor image, AllocateTensor(DType::kUInt8, {height, width, channels}));
  std::vector<uint8_t> inks(has_inks ? 4 * width : 0);
  jpeg_start_decompress(&jpeg);
  for (int64_t row = 0; row < height; ++row) {
    uint8_t* const to = static_cast<uint8_t*>(MutableData(image)) + row * width * channels;
    uint8_t* line = has_inks ? inks.data() : to;
    jpeg_read_scanlines(&jpeg, &line, 1);
    ConvertInks(inks, jpeg.saw_Adobe_marker != 0, channels, to);
  }
  jpeg_finish_decompress(&jpeg);
  return image;
}

}  // namespace

StatusOr<Tensor> Decode(std::string_view bytes, const DecodeOptions& options) {
  if (!IsPng(bytes) && !bytes.starts_with("\xFF\xD8"))
    return NameFormatOfBytes(DataLoss("it is neither a PNG nor a JPEG"), bytes, "a PNG or a JPEG");
  // The libraries' error handlers must not return, so they throw.
  return CatchExceptions(
      [&] { return IsPng(bytes) ? DecodePng(bytes, options) : DecodeJpeg(bytes, options); });
}

}  // namespace runnel::images::internal
