load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:training_and_above"])

runnel_library(
    name = "saver",
    srcs = [
        "checkpoint_entries.cc",
        "job_inventory.cc",
        "manifest.cc",
        "saver.cc",
    ],
    hdrs = [
        "checkpoint_entries.h",
        "job_inventory.h",
        "manifest.h",
        "saver.h",
    ],
    kind = "small",
    deps = [
        "//cc:session",
        "//cc:variables",
        "//core/io/checkpoint:checkpoint_folder",
        "//third_party:nlohmann_json",
    ],
)

filegroup(
    name = "tests",
    testonly = True,
    srcs = glob(["*_test.cc"]),
)
