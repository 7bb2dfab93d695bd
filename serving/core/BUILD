load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:serving_and_above"])

runnel_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//cc:session"],
)

runnel_library(
    name = "core",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["options.h"],
    ),
    kind = "small",
    deps = [
        ":options",
        "//text/generation",
        "//third_party:prometheus",
    ],
)
