#include "runnel/training/images/images.h"

#include <png.h>
#include <turbojpeg.h>

#include <filesystem>

#include "runnel/core/io/events/event_reader.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::images {
namespace {

using test::Holds;

Tensor Plain(int64_t height, int64_t width, double value) {
  return test::FromNumbers(DType::kUInt8, {height, width, 3},
                           std::vector(height * width * 3, value));
}

std::string Jpeg(const Tensor& image) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> codec(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  tj3Set(codec.get(), TJPARAM_QUALITY, 95);
  tj3Set(codec.get(), TJPARAM_SUBSAMP, TJSAMP_444);
  unsigned char* bytes = nullptr;
  size_t size = 0;
  tj3Compress8(codec.get(), image.values<uint8_t>()->data(), static_cast<int>(image.shape().dim(1)),
               0, static_cast<int>(image.shape().dim(0)), TJPF_RGB, &bytes, &size);
  const std::string file(bytes, bytes + size);
  tj3Free(bytes);
  return file;
}

TEST(Images, DecodeWhatWasEncoded) {
  const Tensor noise = test::RandomTensor(DType::kUInt8, {5, 7, 3}, 1, 0, 255);
  EXPECT_TRUE(Holds(Decode(*EncodePng(noise)), noise));
  EXPECT_TRUE(Holds(Decode(Jpeg(Plain(9, 4, 100))), Plain(9, 4, 100), 0.02));
  EXPECT_TRUE(Holds(Decode(*EncodePng(test::TensorOf({{{0.0}, {1.0}}})), 1), {{{0}, {255}}}));
}

TEST(Images, RefuseAFileThatIsCutShort) {
  const Tensor noise = test::RandomTensor(DType::kUInt8, {16, 16, 3}, 1, 0, 255);
  for (const std::string& file : {*EncodePng(noise), Jpeg(noise)}) {
    for (size_t size = 0; size + 20 < file.size(); size += 7)
      EXPECT_FALSE(Decode(file.substr(0, size)).ok()) << size;
  }
}

TEST(Images, IgnoreWhatLibjpegOnlyWarnsOfButNeverATruncation) {
  const std::string sound = Jpeg(test::RandomTensor(DType::kUInt8, {16, 16, 3}, 1, 0, 255));
  std::string flawed = sound;
  flawed.insert(flawed.size() - 2, 16, '\0');
  flawed.insert(flawed.find("\xFF\xDB"), "stray");
  flawed[flawed.find("JFIF") + 5] = 7;  // The version.
  EXPECT_TRUE(Holds(Decode(flawed), Decode(sound)));
  EXPECT_ERROR(kDataLoss, "Premature end", Decode(flawed.substr(0, flawed.size() - 100)));
}

// One row, with a gamma of 1. A palette has the greys 64 and 200, of which the first is
// transparent.
std::string Png(int color_type, int bits, int width, std::vector<uint8_t> row,
                int interlace = PNG_INTERLACE_NONE) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp own, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(own))->append(bytes, bytes + count);
  };
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_IHDR(png, info, width, 1, bits, color_type, interlace, 0, 0);
  png_set_gAMA(png, info, 1.0);
  if (color_type == PNG_COLOR_TYPE_PALETTE) {
    const std::array<png_color, 2> palette = {{{64, 64, 64}, {200, 200, 200}}};
    const png_byte clear = 0;
    png_set_PLTE(png, info, palette.data(), palette.size());
    png_set_tRNS(png, info, &clear, 1, nullptr);
  }
  png_bytep rows = row.data();
  png_set_rows(png, info, &rows);
  png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

TEST(Images, GiveAPngsSamplesAsStored) {
  for (const std::string& file :
       {Png(PNG_COLOR_TYPE_GRAY, 8, 2, {64, 200}),
        Png(PNG_COLOR_TYPE_GRAY, 8, 2, {64, 200}, PNG_INTERLACE_ADAM7),
        Png(PNG_COLOR_TYPE_GRAY, 16, 2, {64, 255, 200, 0}),
        Png(PNG_COLOR_TYPE_GRAY_ALPHA, 8, 2, {64, 0, 200, 99}),
        Png(PNG_COLOR_TYPE_PALETTE, 1, 2, {0x40}),
        Png(PNG_COLOR_TYPE_RGB_ALPHA, 8, 2, {64, 64, 64, 0, 200, 200, 200, 99})}) {
    EXPECT_TRUE(Holds(Decode(file, 1), {{{64}, {200}}}));
    EXPECT_TRUE(Holds(Decode(file, 3), {{{64, 64, 64}, {200, 200, 200}}}));
  }
  EXPECT_TRUE(Holds(Decode(Png(PNG_COLOR_TYPE_GRAY, 2, 2, {0x60}), 1), {{{85}, {170}}}));
  const std::string color = Png(PNG_COLOR_TYPE_RGB, 16, 1, {10, 255, 100, 255, 200, 255});
  EXPECT_TRUE(Holds(Decode(color), {{{10, 100, 200}}}));
  EXPECT_TRUE(Holds(Decode(color, 1), {{{85}}}));
}

TEST(Images, OfOtherFormatsAreNamed) {
  using namespace std::string_literals;
  EXPECT_ERROR(kInvalidArgument, "a GIF image, not a PNG or a JPEG", Decode("GIF89a\1\0\1\0"s));
  EXPECT_ERROR(kInvalidArgument, "WebP", Decode("RIFF\x1A\0\0\0WEBPVP8L"s));
  EXPECT_ERROR(kInvalidArgument, "BMP", Decode("BM:\0\0\0\0\0\0\0006\0\0\0(\0\0\0"s));
}

TEST(Images, ComeFromAFolderForEachClass) {
  const std::string folder = test::NewFolder();
  for (const char* name : {"/dog", "/cat", "/.hidden"})
    std::filesystem::create_directory(folder + name);
  test::WriteBytes(folder + "/cat/a.PNG", *EncodePng(Plain(3, 5, 255)));
  test::WriteBytes(folder + "/cat/notes.txt", "not an image");
  test::WriteBytes(folder + "/dog/b.jpeg", Jpeg(Plain(8, 8, 0)));
  const ImageFolder images =
      *OpenFolder(folder, {.height = 1, .width = 2, .channels = 1, .shuffle = false});
  EXPECT_EQ(images.classes, (std::vector<std::string>{"cat", "dog"}));
  data::Item batch;
  ASSERT_TRUE(*images.dataset.Batch(2).Iterate()->Next(batch));
  EXPECT_TRUE(Holds(batch[0], {{{{1}, {1}}}, {{{0}, {0}}}}, 0.01));
  EXPECT_TRUE(Holds(batch[1], {0, 1}));

  const ImageFolder second = *OpenFolder(
      folder, {.filter = [](int64_t number) { return number == 1; }, .with_paths = true});
  EXPECT_EQ(second.classes, images.classes);
  ASSERT_TRUE(*second.dataset.Batch(2).Iterate()->Next(batch));
  EXPECT_TRUE(Holds(batch[1], std::vector{1}));
  EXPECT_EQ(*batch[2].scalar<std::string>(), folder + "/dog/b.jpeg");

  test::WriteBytes(folder + "/dog/b.jpeg", "damaged");
  EXPECT_NE(images.dataset.Batch(2).Iterate()->Next(batch).status().message().find("dog/b.jpeg"),
            std::string::npos);
}

TEST(Images, GoToTensorBoard) {
  const std::string folder = test::NewFolder();
  const auto writer = *training::SummaryWriter::Create(folder, 0);
  ASSERT_OK(ImageSummary("seen", Output(), 2)
                .write(writer, *Tensor::Zeros(DType::kFloat, {3, 4, 4, 1}), 1));
  EXPECT_EQ(ReadEvents(*EventFilesIn(folder))->others,
            (std::map<std::string, std::string>{{"seen/0", "images"}, {"seen/1", "images"}}));
}

}  // namespace
}  // namespace runnel::images
