load("//tools:cc.bzl", "runnel_binary", "runnel_library", "runnel_test")

runnel_library(
    name = "kernels",
    srcs = [
        "attention.cc",
        "chunks.cc",
        "costs.cc",
        "direct_convolution.cc",
        "formats.cc",
        "geometry.cc",
        "library.cc",
        "op_kernels.cc",
        "padding.cc",
        "panels.cc",
        "patches.cc",
        "pipeline.cc",
        "pooling.cc",
        "tiled_matmul.cc",
        "tiles.cc",
        "zero_points.cc",
    ],
    hdrs = [
        "chunks.h",
        "costs.h",
        "formats.h",
        "geometry.h",
        "kernels.h",
        "library.h",
        "padding.h",
        "panels.h",
        "patches.h",
        "pipeline.h",
        "tiles.h",
        "work_items.h",
        "zero_points.h",
    ],
    copts = ["-fvisibility=hidden"],
    kind = "kernels",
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

runnel_library(
    name = "test_host",
    testonly = True,
    hdrs = ["test_host.h"],
    deps = ["//plugins/api"],
)

runnel_test(
    name = "offers_test",
    srcs = ["offers_test.cc"],
    deps = [
        ":kernels",
        ":test_host",
    ],
)

runnel_test(
    name = "onednn_test",
    srcs = [
        "claims_test.cc",
        "onednn_test.cc",
    ],
    deps = [
        "//testing:accuracy",
        "//testing:graphs",
    ],
)
