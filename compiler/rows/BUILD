load("//tools:cc.bzl", "runnel_library", "runnel_test")

runnel_library(
    name = "independence",
    srcs = [
        "independence.cc",
        "rules.cc",
    ],
    hdrs = [
        "independence.h",
        "rules.h",
    ],
    implementation_deps = [
        "//compiler",
        "//core/runtime:host",
    ],
    kind = "small",
    visibility = ["//tools/layers:compiler_and_above"],
    deps = ["//core/graph"],
)

runnel_test(
    name = "independence_test",
    srcs = ["independence_test.cc"],
    deps = [
        ":independence",
        "//testing:graphs",
    ],
)
