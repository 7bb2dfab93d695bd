#include "runnel/training/images/images.h"

#include <turbojpeg.h>

#include <filesystem>

#include "runnel/core/io/event_reader.h"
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
