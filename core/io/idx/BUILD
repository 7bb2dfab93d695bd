load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "idx",
    srcs = ["idx.cc"],
    hdrs = ["idx.h"],
    deps = [
        "//core/framework:tensor",
        "//core/io:input_file",
    ],
)
