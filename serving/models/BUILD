load("//tools:cc.bzl", "runnel_library")

runnel_library(
    name = "models",
    srcs = glob(["*.cc"]),
    hdrs = ["loaders.h"],
    implementation_deps = [
        "//cc/models",
        "//compiler/rows:independence",
        "//core/base:private_copies",
        "//text/embedding",
        "//trees",
    ],
    kind = "small",
    visibility = ["//tools/layers:serving_and_above"],
    deps = ["//serving/core"],
)
