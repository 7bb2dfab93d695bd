load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:compiler_and_above"])

runnel_library(
    name = "freeze",
    srcs = ["freeze.cc"],
    hdrs = ["freeze.h"],
    deps = ["//core/graph:rewriter"],
)

runnel_library(
    name = "inline",
    srcs = ["inline.cc"],
    hdrs = ["inline.h"],
    deps = ["//core/graph:rewriter"],
)

runnel_library(
    name = "widen",
    srcs = ["widen.cc"],
    hdrs = ["widen.h"],
    deps = [
        "//core/framework:registry",
        "//core/graph",
        "//core/graph:graph_text",
    ],
)

runnel_library(
    name = "lower",
    srcs = ["lower.cc"],
    hdrs = ["lower.h"],
    deps = [
        ":inline",
        ":intermediates",
        ":widen",
        "//core/framework:registry",
        "//core/graph:prune",
    ],
)

runnel_library(
    name = "pipeline",
    srcs = [
        "dump.cc",
        "pipeline.cc",
    ],
    hdrs = [
        "dump.h",
        "pipeline.h",
    ],
    deps = [
        ":lower",
        "//core/base:file",
        "//core/framework:compiler_options",
        "//core/graph:graph_text",
    ],
)

runnel_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = ["//core/graph"],
)

runnel_library(
    name = "arena_layout",
    srcs = ["arena_layout.cc"],
    hdrs = ["arena_layout.h"],
    deps = [
        "//core/base:arithmetic",
        "//core/base:memory",
    ],
)

runnel_test(
    name = "arena_layout_test",
    srcs = ["arena_layout_test.cc"],
    deps = [":arena_layout"],
)

runnel_library(
    name = "intermediates",
    srcs = ["intermediates.cc"],
    hdrs = ["intermediates.h"],
    deps = ["//core/graph:prune"],
    alwayslink = True,
)
