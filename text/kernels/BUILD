load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//text:__subpackages__"])

runnel_library(
    name = "loops",
    srcs = [
        "blocks.cc",
        "softmax.cc",
        "tiles.cc",
        "words-inl.h",
    ],
    hdrs = [
        "blocks.h",
        "packed_layout.h",
        "softmax.h",
        "tiles.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//core/base:arithmetic",
        "//kernels/simd:highway",
    ],
)

runnel_library(
    name = "kernels",
    srcs = [
        "cached_attention.cc",
        "pack.cc",
        "packed_ops.cc",
    ],
    hdrs = [
        "cache_resource.h",
        "pack.h",
    ],
    implementation_deps = [
        "//cc/gradients:registry",
        "//core/base:mapped_file",
        "//core/framework:kernel",
        "//kernels:fused",
    ],
    kind = "kernels",
    deps = [
        ":loops",
        "//core/base:thread_pool",
        "//core/framework:tensor",
    ],
    alwayslink = True,
)
