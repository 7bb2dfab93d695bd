load("//tools:cc.bzl", "runnel_binary", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:runtime_and_above"])

runnel_library(
    name = "resources",
    srcs = ["variable_resource.cc"],
    hdrs = [
        "resource_manager.h",
        "variable_resource.h",
    ],
    deps = [
        "//core/base:function_ref",
        "//core/framework:tensor",
    ],
)

runnel_library(
    name = "executor",
    srcs = [
        "compiled_function.cc",
        "dynamic_step.cc",
        "executor.cc",
        "invoke.cc",
        "plan.cc",
        "runnable.cc",
        "weights.cc",
    ],
    hdrs = [
        "compiled_function.h",
        "dynamic_step.h",
        "executor.h",
        "invoke.h",
        "plan.h",
        "runnable.h",
        "weights.h",
    ],
    deps = [
        ":resources",
        "//core/base:cpu",
        "//core/base:recent_cache",
        "//core/compiler:arena_layout",
        "//core/compiler:pipeline",
        "//core/compiler:schedule",
        "//core/framework:kernel",
    ],
    alwayslink = True,
)

runnel_library(
    name = "local_session",
    srcs = [
        "local_session.cc",
        "session_backend.cc",
    ],
    hdrs = [
        "local_session.h",
        "session_backend.h",
    ],
    deps = [
        ":executor",
        ":host",
        "//core/compiler:lower",
        "//core/graph:prune",
    ],
)

runnel_library(
    name = "plugin_loader",
    srcs = [
        "plugin_context.cc",
        "plugin_loader.cc",
        "plugin_registrar.cc",
    ],
    hdrs = [
        "plugin_context.h",
        "plugin_loader.h",
        "plugin_registrar.h",
    ],
    deps = [
        ":shared_object",
        "//core/framework:kernel",
        "//plugins/api",
    ],
)

runnel_test(
    name = "runtime_test",
    srcs = [
        "concurrency_test.cc",
        "executor_test.cc",
    ],
    deps = [
        "//testing:files",
        "//testing:graphs",
    ],
)

TEST_PLUGINS = [
    "future",
    "mistaken",
    "no_entry",
    "sound",
]

[
    runnel_binary(
        name = "libtest_%s.so" % kind,
        testonly = True,
        srcs = ["test_plugin.c"],
        copts = ["-D" + kind.upper()],
        linkshared = True,
        deps = ["//plugins/api"],
    )
    for kind in TEST_PLUGINS
]

runnel_test(
    name = "plugin_loader_test",
    srcs = ["plugin_loader_test.cc"],
    data = ["libtest_%s.so" % kind for kind in TEST_PLUGINS],
    deps = [
        "//testing:files",
        "//testing:graphs",
    ],
)

runnel_library(
    name = "random_streams",
    srcs = ["random_streams.cc"],
    hdrs = ["random_streams.h"],
    deps = [":resources"],
)

runnel_library(
    name = "host",
    hdrs = ["host.h"],
    deps = [
        ":executor",
        ":random_streams",
        ":resources",
        "//core/framework:kernel",
    ],
)

runnel_library(
    name = "eager",
    srcs = [
        "eager_context.cc",
        "eager_op.cc",
    ],
    hdrs = [
        "eager_context.h",
        "eager_op.h",
    ],
    deps = [
        ":executor",
        ":host",
        "//core/base:cpu",
        "//core/compiler:lower",
    ],
)

runnel_library(
    name = "rendezvous",
    srcs = ["rendezvous.cc"],
    hdrs = ["rendezvous.h"],
    deps = ["//core/framework:kernel"],
)

runnel_library(
    name = "shared_object",
    srcs = ["shared_object.cc"],
    hdrs = ["shared_object.h"],
    linkopts = ["-ldl"],
    deps = [
        "//core/base:file",
        "@bazel_tools//tools/cpp/runfiles",
    ],
)

runnel_library(
    name = "ranks",
    srcs = ["ranks.cc"],
    hdrs = ["ranks.h"],
    deps = [
        ":shared_object",
        "//core/framework:kernel",
        "//plugins/mpi:communicator",
    ],
)
