load("//tools:cc.bzl", "runnel_binary", "runnel_library", "runnel_test")

runnel_library(
    name = "kernels",
    srcs = [
        "convolution.cc",
        "geometry.cc",
        "matmul.cc",
        "padding.cc",
        "pipeline.cc",
        "pooling.cc",
    ],
    hdrs = [
        "geometry.h",
        "kernels.h",
        "padding.h",
        "pipeline.h",
    ],
    copts = ["-fvisibility=hidden"],
    deps = [
        "//plugins/api",
        "//third_party:onednn",
    ],
)

runnel_binary(
    name = "librunnel_onednn.so",
    srcs = ["entry.cc"],
    copts = ["-fvisibility=hidden"],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [":kernels"],
)

runnel_test(
    name = "onednn_test",
    srcs = ["onednn_test.cc"],
    deps = ["//testing:graphs"],
)
