load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "records",
    srcs = ["records.cc"],
    hdrs = ["records.h"],
    deps = [
        "//core/io:coding",
        "//core/io:input_file",
    ],
)

runnel_library(
    name = "example",
    srcs = ["example.cc"],
    hdrs = ["example.h"],
    deps = [
        "//core/framework:tensor",
        "//core/proto:example",
    ],
)
