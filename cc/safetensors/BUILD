load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "safetensors",
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    implementation_deps = [
        "//core/base:mapped_file",
        "//core/io/safetensors",
    ],
    kind = "small",
    visibility = ["//tools/layers:cc_and_above"],
    deps = ["//cc:session"],
)

runnel_test(
    name = "safetensors_test",
    srcs = ["safetensors_test.cc"],
    deps = [
        ":safetensors",
        "//testing:files",
        "//testing:graphs",
    ],
)
