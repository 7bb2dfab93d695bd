load("//tools:cc.bzl", "runnel_library")

package(default_visibility = ["//tools/layers:training_and_above"])

runnel_library(
    name = "global_step",
    srcs = ["global_step.cc"],
    hdrs = ["global_step.h"],
    deps = ["//cc:variables"],
)

runnel_library(
    name = "session_manager",
    srcs = [
        "preparation_mark.cc",
        "session_manager.cc",
        "waiting.cc",
    ],
    hdrs = [
        "preparation_mark.h",
        "session_manager.h",
        "waiting.h",
    ],
    deps = ["//training/checkpoint:saver"],
)

runnel_library(
    name = "summary",
    srcs = ["summary.cc"],
    hdrs = [
        "graph_record.h",
        "number.h",
        "summary.h",
    ],
    deps = [
        "//cc:scope",
        "//core/io/events",
        "//core/io/saved_model:writer",
    ],
)

runnel_library(
    name = "coordinator",
    srcs = ["coordinator.cc"],
    hdrs = ["coordinator.h"],
    deps = ["//cc:session"],
)

runnel_library(
    name = "managed_session",
    srcs = [
        "managed_session.cc",
        "stop_signals.cc",
    ],
    hdrs = [
        "managed_session.h",
        "managed_session_setup.h",
        "stop_signals.h",
    ],
    deps = [
        ":coordinator",
        ":summary",
        "//cc:session",
        "//core/distributed:ranks",
    ],
)

runnel_library(
    name = "supervisor",
    srcs = ["supervisor.cc"],
    hdrs = ["supervisor.h"],
    deps = [
        ":global_step",
        ":managed_session",
        ":session_manager",
        "//training/distributed:restored_state",
        "//training/distributed:world",
        "//training/supervisor/hooks",
    ],
)

runnel_library(
    name = "estimator",
    srcs = ["estimator.cc"],
    hdrs = ["estimator.h"],
    deps = [
        ":supervisor",
        "//cc/models",
        "//cc/nn",
    ],
)

filegroup(
    name = "tests",
    testonly = True,
    srcs = glob(["*_test.cc"]),
)
