load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "text",
    hdrs = ["text.h"],
    deps = [
        "//cc/safetensors",
        "//text/chat",
        "//text/embedding",
        "//text/finetune",
        "//text/generation",
        "//text/models",
        "//text/tokenizers",
    ],
)

runnel_library(
    name = "test_folders",
    testonly = True,
    srcs = ["test_folders.cc"],
    hdrs = ["test_folders.h"],
    data = [":testdata"],
    kind = "test",
    deps = [
        "//testing:files",
        "//third_party:googletest",
        "//third_party:nlohmann_json",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
)
