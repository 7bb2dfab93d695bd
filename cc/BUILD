load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:cc_and_above"])

runnel_library(
    name = "scope",
    srcs = [
        "add_op.cc",
        "bind_attrs.cc",
        "input.cc",
        "literal.cc",
        "output.cc",
        "scope.cc",
        "scope_state.cc",
        "variable.cc",
    ],
    hdrs = [
        "add_op.h",
        "bind_attrs.h",
        "graph_access.h",
        "input.h",
        "literal.h",
        "output.h",
        "scope.h",
        "scope_state.h",
        "variable.h",
    ],
    deps = [
        "//core/graph",
        "//core/runtime:plugin_loader",
        "//core/runtime:resources",
        "//ops:resource_variable_ops",
    ],
)

runnel_library(
    name = "variables",
    srcs = ["variables.cc"],
    hdrs = ["variables.h"],
    deps = [
        ":scope",
        "//cc/ops",
    ],
)

runnel_library(
    name = "session",
    srcs = [
        "plugins.cc",
        "server.cc",
        "session.cc",
    ],
    hdrs = [
        "duration.h",
        "plugins.h",
        "server.h",
        "session.h",
        "session_access.h",
        "targets.h",
    ],
    deps = [
        ":scope",
        "//cc/lowerings",
        "//core/runtime:local_session",
        "//core/runtime:plugin_loader",
        "//kernels",
    ],
)

runnel_test(
    name = "cc_test",
    srcs = [
        "scope_test.cc",
        "session_test.cc",
        "variable_test.cc",
    ],
    deps = ["//testing:graphs"],
)
