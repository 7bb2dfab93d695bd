load("//tools:cc.bzl", "runnel_binary", "runnel_library", "runnel_test")
load("//tools/sanitizers:grpc.bzl", "GRPC_TEST_ENV")

package(default_visibility = ["//tools/layers:training_and_above"])

# //kernels:op_coverage_test checks that these tests name the ops that it leaves to them.
exports_files(
    ["on_each_rank.cc"],
    visibility = ["//kernels:__pkg__"],
)

runnel_library(
    name = "world",
    srcs = ["world.cc"],
    hdrs = ["world.h"],
    kind = "small",
    deps = [
        "//cc:variables",
        "//core/distributed:ranks",
    ],
)

runnel_library(
    name = "restored_state",
    srcs = ["restored_state.cc"],
    hdrs = ["restored_state.h"],
    kind = "small",
    deps = [
        "//cc:session",
        "//core/distributed:ranks",
    ],
)

runnel_library(
    name = "data_parallel",
    srcs = ["data_parallel.cc"],
    hdrs = ["data_parallel.h"],
    kind = "small",
    deps = [
        ":world",
        "//training/optimizers",
    ],
)

runnel_binary(
    name = "on_each_rank",
    testonly = True,
    srcs = ["on_each_rank.cc"],
    kind = "test",
    deps = [
        "//testing:files",
        "//testing:graphs",
    ],
)

runnel_test(
    name = "ranks_test",
    size = "medium",
    srcs = ["ranks_test.cc"],
    data = [":on_each_rank"],
    deps = [
        "//:runnel",
        "//testing:process",
        "//testing:status",
    ],
)

runnel_binary(
    name = "own_mpi",
    testonly = True,
    srcs = ["own_mpi.cc"],
    data = ["//adapters/mpi:librunnel_mpi.so"],
    kind = "test",
    deps = [
        "//core/distributed:ranks",
        "//third_party:mpi",
    ],
)

runnel_test(
    name = "fork_test",
    size = "medium",
    srcs = ["fork_test.cc"],
    data = [":own_mpi"],
    deps = [
        "//:runnel",
        "//core/base:cpu",
        "//core/base:thread_pool",
        "//testing:process",
        "//testing:status",
    ],
)

runnel_test(
    name = "cluster_jobs_test",
    size = "medium",
    srcs = ["cluster_jobs_test.cc"],
    env = GRPC_TEST_ENV,
    deps = [
        "//testing:cluster",
        "//testing:files",
        "//testing:graphs",
    ],
)
