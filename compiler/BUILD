load("//tools:cc.bzl", "runnel_library", "runnel_test")

# //kernels:op_coverage_test checks that these tests name the ops that it leaves to them.
exports_files(
    [
        "claims_test.cc",
        "convolutions_test.cc",
        "fused_kernels_test.cc",
        "int8_passes_test.cc",
        "joined_steps_test.cc",
        "passes_test.cc",
    ],
    visibility = ["//kernels:__pkg__"],
)

runnel_library(
    name = "compiler",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//tools/layers:compiler_and_above"],
    deps = [
        "//core/graph:function_shapes",
        "//core/runtime:pipeline",
        "//kernels",
    ],
)

runnel_test(
    name = "compiler_test",
    size = "medium",
    srcs = [
        "convolutions_test.cc",
        "dump_test.cc",
        "exactness_test.cc",
        "fused_kernels_test.cc",
        "near_misses_test.cc",
        "passes_test.cc",
        "precision_test.cc",
        "random_graphs_test.cc",
        "transposes_test.cc",
    ],
    deps = [
        ":compiler",
        "//testing:compiler_fixture",
        "//testing:files",
    ],
)

runnel_test(
    name = "memory_test",
    size = "medium",
    srcs = ["memory_test.cc"],
    deps = [
        "//testing:allocations",
        "//testing:graphs",
    ],
)

runnel_test(
    name = "models_test",
    size = "medium",
    srcs = ["models_test.cc"],
    deps = ["//testing:compiler_fixture"],
)

runnel_test(
    name = "joined_steps_test",
    srcs = ["joined_steps_test.cc"],
    deps = ["//testing:compiler_fixture"],
)

# A binary of its own, since a provider cannot be unregistered.
runnel_test(
    name = "claims_test",
    srcs = ["claims_test.cc"],
    deps = [
        ":compiler",
        "//testing:compiler_fixture",
        "//testing:reference_provider",
    ],
)

runnel_test(
    name = "int8_passes_test",
    srcs = ["int8_passes_test.cc"],
    deps = ["//testing:compiler_fixture"],
)
