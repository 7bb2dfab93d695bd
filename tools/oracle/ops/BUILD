load("//tools:proto.bzl", "runnel_proto_library")

runnel_proto_library(
    name = "cases",
    testonly = True,
    visibility = ["//testing:__pkg__"],
)
