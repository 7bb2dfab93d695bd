// PNG and JPEG. This is the target //:images, apart from //:runnel so that only programs that use
// it link libpng and libjpeg-turbo. It also has the kernels of DecodeJpeg and DecodePng.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/training/data/dataset.h"
#include "runnel/training/supervisor/summary.h"

namespace runnel::images {

// uint8 [height, width, channels], with 1 or 3 channels. The format is told from the bytes.
// As in TensorFlow, samples are as stored, or their high bytes: gamma, colour profiles,
// transparency and EXIF rotation are ignored. So are flaws that libjpeg and libpng only warn of,
// but a truncated image is DATA_LOSS. An image may have 2^27 pixels.
StatusOr<Tensor> Decode(std::string_view bytes, int channels = 3);

// Of [height, width, channels], with 1, 3 or 4 channels: uint8, or floating-point from 0 to 1.
StatusOr<std::string> EncodePng(const Tensor& image);

struct FolderOptions {
  // Images are resized to this, bilinearly, unless both are 0.
  int64_t height = 0;
  int64_t width = 0;
  int channels = 3;
  // Whether each pass has a new order. Otherwise it goes by class, and then by name.
  bool shuffle = true;
  int64_t seed = 0;
  // How many are decoded at once. 0 means one for each CPU.
  int threads = 0;
  // If set, it says which images to take, by their numbers in the order of class and name. So
  // `number % 5 == 0` holds out a fifth of each class.
  std::function<bool(int64_t number)> filter = {};
  // Whether each item ends with the image's path.
  bool with_paths = false;
};

struct ImageFolder {
  // The names of the subfolders, sorted. A label is a place in this list.
  std::vector<std::string> classes;
  int64_t size;
  // Each item is a float image from 0 to 1, and an int64 label.
  data::Dataset dataset;
};

// The .png, .jpg and .jpeg files, in either case, under a folder for each class. Hidden files and
// folders are left out.
StatusOr<ImageFolder> OpenFolder(const std::string& folder, const FolderOptions& options = {});

// The first `count` of a batch that EncodePng can take, as "TAG/0" and so on.
training::Summary ImageSummary(const std::string& tag, const Output& batch, int64_t count = 3);

}  // namespace runnel::images
