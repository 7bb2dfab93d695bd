load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "finetune",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//core/base:mapped_file",
        "//core/io/checkpoint:checkpoint_folder",
        "//core/io/safetensors",
        "//third_party:nlohmann_json",
        "//third_party:re2",
        "//training/supervisor",
    ],
    kind = "small",
    deps = [
        "//cc:session",
        "//text/chat",
        "//text/models",
        "//text/tokenizers",
        "//training/optimizers",
    ],
)

runnel_test(
    name = "finetune_test",
    srcs = glob(["*_test.cc"]),
    data = [":testdata"],
    deps = [
        ":finetune",
        "//cc/safetensors",
        "//testing:graphs",
        "//text:test_folders",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/**"]),
)
