load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "images",
    srcs = [
        "codecs.cc",
        "decoders.cc",
        "decoders.h",
        "folder.cc",
        "kernels.cc",
        "summary.cc",
    ],
    hdrs = ["images.h"],
    visibility = ["//:__pkg__"],
    deps = [
        "//cc/ops:array_ops",
        "//cc/ops:image_ops",
        "//cc/ops:math_ops",
        "//core/base:file",
        "//core/framework:kernel",
        "//core/io:file_formats",
        "//third_party:image_codecs",
        "//training/data",
        "//training/supervisor:summary",
    ],
    alwayslink = True,
)

runnel_test(
    name = "images_test",
    srcs = ["images_test.cc"],
    deps = [
        ":images",
        "//core/io/events",
        "//testing:files",
        "//testing:graphs",
        "//third_party:image_codecs",
    ],
)
