load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:io_and_above"])

runnel_library(
    name = "events",
    srcs = [
        "event_reader.cc",
        "event_writer.cc",
    ],
    hdrs = [
        "event_reader.h",
        "event_writer.h",
    ],
    deps = [
        "//core/io:messages",
        "//core/io:tensor_proto",
        "//core/io/tfrecord:records",
        "//core/proto:event",
    ],
)
