load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    implementation_deps = ["//core/io:file_formats"],
    deps = [
        "//core/base:arithmetic",
        "//core/base:file",
        "//core/framework:tensor",
        "//third_party:re2",
        "//third_party:utf8proc",
    ],
)

exports_files(["npy_test.cc"])
