load("//tools:proto.bzl", "runnel_proto_library")

package(default_visibility = ["//core/io:__pkg__"])

runnel_proto_library(
    name = "checkpoint_state",
    src = "checkpoint_state.proto",
)

runnel_proto_library(
    name = "tensor_bundle",
    src = "tensor_bundle.proto",
)
