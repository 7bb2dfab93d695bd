// A dataset of labelled images, from a folder for each class.

#include <algorithm>

#include <absl/strings/match.h>

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/image_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/training/data/sources.h"
#include "runnel/training/images/images.h"

namespace runnel::images {
namespace {

constexpr int64_t kMaxFileBytes = int64_t{1} << 30;
// Links can make a circle of folders.
constexpr int kMaxDepth = 16;

StatusOr<std::vector<std::string>> VisibleNamesIn(const std::string& folder) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(folder));
  std::erase_if(names,
                [](const std::string& name) { return name[0] == '.' || name == "__MACOSX"; });
  std::ranges::sort(names);
  return names;
}

bool IsImageName(std::string_view name) {
  return absl::EndsWithIgnoreCase(name, ".png") || absl::EndsWithIgnoreCase(name, ".jpg") ||
         absl::EndsWithIgnoreCase(name, ".jpeg");
}

Status AddImagesUnder(const std::string& folder, int depth, std::vector<std::string>& paths) {
  if (depth > kMaxDepth) return ResourceExhausted(folder, " is over ", kMaxDepth, " folders deep");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> names, VisibleNamesIn(folder));
  for (const std::string& name : names) {
    const std::string path = JoinPath(folder, name);
    if (IsFolder(path)) {
      RUNNEL_RETURN_IF_ERROR(AddImagesUnder(path, depth + 1, paths));
    } else if (IsImageName(name)) {
      paths.push_back(path);
    }
  }
  return OkStatus();
}

StatusOr<Tensor> Load(const Scope& s, const std::string& path, const FolderOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxFileBytes));
  const StatusOr<Tensor> decoded = Decode(bytes, options.channels);
  RUNNEL_RETURN_IF_ERROR(decoded.status().WithContext(path));
  Output image = ops::Cast(s, *decoded, DType::kFloat);
  if (options.height != 0) {
    const std::vector<int32_t> size = {static_cast<int32_t>(options.height),
                                       static_cast<int32_t>(options.width)};
    image =
        ops::ResizeBilinear(s, ops::ExpandDims(s, image, 0), size, {.half_pixel_centers = true});
    image = ops::Squeeze(s, image, {.squeeze_dims = {0}});
  }
  return ops::RealDiv(s, image, 255).tensor();
}

}  // namespace

StatusOr<ImageFolder> OpenFolder(const std::string& folder, const FolderOptions& options) {
  const auto [least, most] = std::minmax(options.height, options.width);
  if (least < 0 || most > INT32_MAX || (least == 0 && most != 0))
    return InvalidArgument("cannot resize images to ", options.width, "x", options.height);
  RUNNEL_ASSIGN_OR_RETURN(std::vector<std::string> classes, VisibleNamesIn(folder));
  std::erase_if(classes,
                [&](const std::string& name) { return !IsFolder(JoinPath(folder, name)); });
  std::vector<std::string> paths;
  std::vector<int64_t> labels;
  int64_t found = 0;
  for (int64_t label = 0; label < std::ssize(classes); ++label) {
    std::vector<std::string> of_class;
    RUNNEL_RETURN_IF_ERROR(AddImagesUnder(JoinPath(folder, classes[label]), 1, of_class));
    for (std::string& path : of_class) {
      if (!options.filter || options.filter(found)) paths.push_back(std::move(path));
      ++found;
    }
    labels.resize(paths.size(), label);
  }
  const int64_t size = std::ssize(paths);
  if (found == 0) return NotFound(folder, " has no folder with .png, .jpg or .jpeg files in it");
  data::Dataset dataset = data::FromTensors({*Tensor::FromValues<std::string>({size}, paths),
                                             *Tensor::FromValues<int64_t>({size}, labels)});
  if (options.shuffle) dataset = dataset.Shuffle(size, options.seed);
  const auto load = [options, s = Scope::NewEagerScope({.threads = 1, .use_plugins = false})](
                        data::Item item) -> StatusOr<data::Item> {
    if (options.with_paths) item.push_back(Tensor(item[0]));
    RUNNEL_ASSIGN_OR_RETURN(item[0], Load(s, *item[0].scalar<std::string>(), options));
    return item;
  };
  return ImageFolder{classes, size, dataset.Map(load, {.threads = options.threads})};
}

}  // namespace runnel::images
