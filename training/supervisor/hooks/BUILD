load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:training_and_above"])

runnel_library(
    name = "hooks",
    srcs = [
        "feed.cc",
        "reporting.cc",
        "services.cc",
        "stopping.cc",
        "validation.cc",
    ],
    hdrs = [
        "hooks.h",
        "timer.h",
    ],
    deps = [
        ":progress_bar",
        "//training/checkpoint:saver",
        "//training/data",
        "//training/optimizers",
        "//training/supervisor:global_step",
        "//training/supervisor:managed_session",
    ],
)

runnel_library(
    name = "progress_bar",
    srcs = ["progress_bar.cc"],
    hdrs = ["progress_bar.h"],
    # It draws ten times a second at most, and its library is slow to optimize.
    copts = ["-O0"],
    deps = [
        "//third_party:abseil",
        "//third_party:indicators",
    ],
)
