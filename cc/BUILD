load("//tools:cc.bzl", "runnel_library", "runnel_test")
load("//tools/sanitizers:grpc.bzl", "GRPC_TEST_ENV")

package(default_visibility = ["//tools/layers:cc_and_above"])

SCOPE = [
    "add_op",
    "bind_attrs",
    "eager",
    "eager_key",
    "eager_resources",
    "function_variables",
    "graph_builder",
    "guests",
    "inner_function",
    "input",
    "job_state",
    "literal",
    "model",
    "operators",
    "output",
    "prepare_to_run",
    "replay",
    "resource_store",
    "scope",
    "scope_state",
    "tape",
    "variable",
    "variable_uses",
]

runnel_library(
    name = "scope",
    srcs = [name + ".cc" for name in SCOPE],
    hdrs = [name + ".h" for name in SCOPE] + [
        "graph_access.h",
        "variable_access.h",
    ],
    deps = [
        "//core/compiler:intermediates",
        "//core/graph:function_shapes",
        "//core/graph:resource_nodes",
        "//core/graph:task_name",
        "//core/runtime:eager",
        "//core/runtime:plugin_loader",
        "//core/runtime:resources",
        "//passes",
    ],
)

runnel_library(
    name = "function",
    srcs = ["function.cc"],
    hdrs = [
        "function.h",
        "function_state.h",
    ],
    deps = [
        ":scope",
        "//cc/ops:control_flow",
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
        "auto_initializer.cc",
        "callable.cc",
        "cluster.cc",
        "compiled_graph.cc",
        "plugins.cc",
        "run_controls.cc",
        "server.cc",
        "session.cc",
        "targets.cc",
    ],
    hdrs = [
        "auto_initializer.h",
        "callable.h",
        "cluster.h",
        "compiled_graph.h",
        "plugins.h",
        "run_controls.h",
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
        "//core/runtime:rendezvous",
        "//core/runtime/cluster",
        "//third_party:nlohmann_json",
    ],
)

runnel_test(
    name = "cc_test",
    srcs = [
        "callable_test.cc",
        "eager_test.cc",
        "function_test.cc",
        "initialization_test.cc",
        "operators_test.cc",
        "scope_test.cc",
        "session_test.cc",
        "variable_test.cc",
    ],
    deps = [
        "//testing:files",
        "//testing:graphs",
    ],
)

runnel_test(
    name = "cluster_test",
    size = "medium",
    srcs = [
        "cluster_test.cc",
        "server_test.cc",
    ],
    data = [
        "//tools:make_certificates.sh",
        "@runnel_conda//:openssl",
    ],
    env = GRPC_TEST_ENV,
    deps = [
        "//core/runtime/cluster",
        "//testing:cluster",
        "//testing:graphs",
        "//testing:process",
    ],
)
