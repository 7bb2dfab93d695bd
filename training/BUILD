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
        "//core/io:checkpoint_folder",
        "//third_party:nlohmann_json",
    ],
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
    deps = [":saver"],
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
        "//core/io:events",
        "//core/io/models:writers",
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
        "//core/runtime:ranks",
    ],
)

runnel_library(
    name = "supervisor",
    srcs = ["supervisor.cc"],
    hdrs = [
        "initializers.h",
        "supervisor.h",
    ],
    deps = [
        ":global_step",
        ":managed_session",
        ":session_manager",
        "//training/distributed:restored_state",
        "//training/distributed:world",
        "//training/hooks",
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

runnel_test(
    name = "training_test",
    srcs = [
        "eager_training_test.cc",
        "estimator_test.cc",
        "optimizers_test.cc",
        "resume_test.cc",
        "saver_test.cc",
        "session_manager_test.cc",
        "supervisor_test.cc",
    ],
    deps = [
        "//core/io:events",
        "//testing:files",
        "//testing:graphs",
        "//testing:keras",
    ],
)
