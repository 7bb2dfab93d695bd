load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:distributed_and_above"])

runnel_library(
    name = "cluster",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "ranks.cc",
            "rendezvous.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "ranks.h",
            "rendezvous.h",
        ],
    ),
    kind = "small",
    deps = [
        "//adapters/grpc:transport",
        "//core/base:duration",
        "//core/distributed:rendezvous",
        "//core/graph:function_shapes",
        "//core/io:coding",
        "//core/io:tensor_proto",
        "//core/io/graph_def:program_codec",
        "//core/proto:worker",
        "//core/runtime:local_session",
        "//core/runtime/plugins:shared_object",
    ],
)

runnel_library(
    name = "ranks",
    srcs = ["ranks.cc"],
    hdrs = ["ranks.h"],
    deps = [
        "//adapters/mpi:communicator",
        "//core/framework:kernel",
        "//core/runtime/plugins:shared_object",
    ],
)

runnel_library(
    name = "rendezvous",
    srcs = ["rendezvous.cc"],
    hdrs = ["rendezvous.h"],
    deps = ["//core/framework:kernel"],
)
