load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:distributed_and_above"])

runnel_library(
    name = "cluster",
    srcs = [
        "cluster_session.cc",
        "local_link.cc",
        "network.cc",
        "partition.cc",
        "port_claim.cc",
        "remote_link.cc",
        "wire.cc",
        "worker.cc",
    ],
    hdrs = [
        "cluster_session.h",
        "connection_options.h",
        "link.h",
        "network.h",
        "partition.h",
        "port_claim.h",
        "wire.h",
        "worker.h",
    ],
    kind = "small",
    deps = [
        ":rendezvous",
        "//adapters/grpc:transport",
        "//core/base:duration",
        "//core/graph:function_shapes",
        "//core/io:coding",
        "//core/io:tensor_proto",
        "//core/io/graph_def:graph_writer",
        "//core/io/graph_def:importer",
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
