load("//tools:cc.bzl", "runnel_library", "runnel_test")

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

runnel_test(
    name = "npy_test",
    srcs = ["npy_test.cc"],
    data = [":testdata"],
    deps = [
        ":npy",
        "//testing:files",
        "//testing:graphs",
    ],
)

filegroup(
    name = "testdata",
    testonly = True,
    srcs = glob(["testdata/*"]),
)
