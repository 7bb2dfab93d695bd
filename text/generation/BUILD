load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:text_and_above"])

runnel_library(
    name = "generation",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//cc:session",
        "//text/chat",
        "//text/models",
        "//text/tokenizers",
    ],
)

runnel_test(
    name = "generation_test",
    srcs = ["generation_test.cc"],
    deps = [
        ":generation",
        "//testing:graphs",
        "//text:test_folders",
    ],
)
