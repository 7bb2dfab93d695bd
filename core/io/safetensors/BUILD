load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "safetensors",
    srcs = [
        "companions.cc",
        "safetensors.cc",
    ],
    hdrs = [
        "companions.h",
        "safetensors.h",
    ],
    implementation_deps = [
        "//core/base:mapped_file",
        "//core/io:file_formats",
    ],
    kind = "small",
    deps = [
        "//core/base:file",
        "//core/base:readable_folders",
        "//core/io/onnx:stored_model",
        "//third_party:nlohmann_json",
    ],
)

runnel_test(
    name = "safetensors_test",
    srcs = ["safetensors_test.cc"],
    data = glob(["testdata/*"]),
    deps = [
        ":safetensors",
        "//testing:files",
        "//testing:status",
    ],
)
