load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:cc_and_above"])

runnel_library(
    name = "gradients",
    srcs = ["gradients.cc"],
    hdrs = ["gradients.h"],
    deps = [
        ":functions",
        ":registry",
        "//cc/ops",
    ],
)

runnel_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    deps = [
        "//cc:scope",
        "//core/framework:registry",
    ],
)

runnel_library(
    name = "functions",
    srcs = [
        "array_gradients.cc",
        "broadcasting.cc",
        "math_gradients.cc",
        "nn_gradients.cc",
        "resource_variable_gradients.cc",
    ],
    hdrs = ["broadcasting.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":registry",
        "//cc/ops",
    ],
    alwayslink = True,
)

runnel_test(
    name = "gradients_test",
    srcs = ["gradients_test.cc"],
    deps = ["//testing:graphs"],
)
