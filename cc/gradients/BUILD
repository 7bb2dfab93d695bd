load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:cc_and_above"])

runnel_library(
    name = "gradients",
    srcs = [
        "custom_gradient.cc",
        "gradients.cc",
    ],
    hdrs = [
        "custom_gradient.h",
        "gradients.h",
    ],
    implementation_deps = [
        "//cc:freezing",
        "//cc:node_marks",
    ],
    deps = [
        ":backpropagation",
        ":functions",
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
    name = "backpropagation",
    srcs = [
        "backpropagation.cc",
        "term.cc",
    ],
    hdrs = [
        "backpropagation.h",
        "term.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":registry",
        "//cc/ops",
        "//core/base:dcheck",
    ],
)

runnel_library(
    name = "functions",
    srcs = glob(["ops/*.cc"]),
    hdrs = glob(["ops/*.h"]),
    kind = "small",
    visibility = ["//visibility:private"],
    deps = [
        ":backpropagation",
        "//cc/lowerings",
    ],
    alwayslink = True,
)

runnel_test(
    name = "gradients_test",
    size = "medium",
    srcs = glob(
        [
            "*_test.cc",
            "cases/*",
        ],
        exclude = ["list_growth_test.cc"],
    ),
    deps = [
        "//core/framework:op",
        "//testing:graphs",
    ],
)

runnel_test(
    name = "list_growth_test",
    size = "medium",
    srcs = ["list_growth_test.cc"],
    deps = [
        "//testing:allocations",
        "//testing:graphs",
    ],
)
