load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:runtime_and_above"])

runnel_library(
    name = "cluster",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    kind = "small",
    deps = [
        "//core/base:duration",
        "//core/graph:function_shapes",
        "//core/io:coding",
        "//core/io:tensor_proto",
        "//core/io/models:program_codec",
        "//core/proto:worker",
        "//core/runtime:local_session",
        "//core/runtime:rendezvous",
        "//core/runtime:shared_object",
        "//plugins/grpc:transport",
    ],
)
