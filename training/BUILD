load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:training_and_above"])

runnel_library(
    name = "global_step",
    srcs = ["global_step.cc"],
    hdrs = ["global_step.h"],
    deps = ["//cc:variables"],
)

runnel_library(
    name = "optimizers",
    srcs = [
        "clipping.cc",
        "optimizer.cc",
        "optimizers.cc",
        "schedules.cc",
    ],
    hdrs = [
        "clipping.h",
        "optimizer.h",
        "optimizers.h",
        "schedules.h",
    ],
    deps = [
        "//cc:variables",
        "//cc/gradients",
    ],
)

runnel_library(
    name = "saver",
    srcs = ["saver.cc"],
    hdrs = ["saver.h"],
    deps = [
        "//cc:session",
        "//cc:variables",
        "//core/io:checkpoint_folder",
    ],
)

runnel_library(
    name = "session_manager",
    srcs = [
        "preparation_mark.cc",
        "session_manager.cc",
    ],
    hdrs = [
        "preparation_mark.h",
        "session_manager.h",
    ],
    deps = [":saver"],
)

runnel_library(
    name = "supervisor",
    srcs = ["supervisor.cc"],
    hdrs = ["supervisor.h"],
    deps = [
        ":global_step",
        ":session_manager",
    ],
)

runnel_test(
    name = "training_test",
    srcs = [
        "eager_training_test.cc",
        "optimizers_test.cc",
        "saver_test.cc",
        "session_manager_test.cc",
        "supervisor_test.cc",
    ],
    deps = [
        "//testing:files",
        "//testing:graphs",
        "//testing:keras",
    ],
)
