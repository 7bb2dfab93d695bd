load("//tools:cc.bzl", "runnel_library", "runnel_test")
load("//tools/sanitizers:grpc.bzl", "GRPC_TEST_ENV")

package(default_visibility = ["//tools/layers:cc_and_above"])

# //kernels:op_coverage_test checks that these tests name the ops that it leaves to them.
exports_files(
    ["session/callable_test.cc"],
    visibility = ["//kernels:__pkg__"],
)

SCOPE = [
    "graph/add_op",
    "graph/bind_attrs",
    "eager/eager",
    "eager/eager_key",
    "eager/eager_resources",
    "eager/function_variables",
    "graph/find_op",
    "graph/graph_builder",
    "variables/guests",
    "graph/inner_function",
    "graph/input",
    "variables/job_state",
    "graph/literal",
    "graph/root_state",
    "graph/operators",
    "graph/output",
    "graph/prepare_to_run",
    "eager/replay",
    "variables/resource_store",
    "graph/scope",
    "graph/scope_state",
    "eager/tape",
    "variables/use_recording",
    "variables/variable",
    "variables/variable_uses",
]

# Apart from the scope's other headers, since few files need them.
runnel_library(
    name = "node_marks",
    hdrs = [
        "graph/node_map.h",
        "graph/row_gradients.h",
    ],
    deps = ["//core/base:function_ref"],
)

runnel_library(
    name = "scope",
    srcs = [name + ".cc" for name in SCOPE] + ["graph/row_gradients.cc"],
    hdrs = [name + ".h" for name in SCOPE] + [
        "eager/eager_node.h",
        "graph/graph_access.h",
        "variables/variable_access.h",
    ],
    # So that a change to a kernel's header does not rebuild everything above.
    implementation_deps = [
        ":node_marks",
        "//compiler",
    ],
    deps = [
        "//core/base:dcheck",
        "//core/graph:function_shapes",
        "//core/graph:intermediates",
        "//core/graph:resource_nodes",
        "//core/graph:task_name",
        "//core/runtime:eager",
        "//core/runtime:pipeline",
        "//core/runtime:resources",
        "//core/runtime/plugins:plugin_loader",
    ],
)

runnel_library(
    name = "freezing",
    srcs = ["variables/freezing.cc"],
    hdrs = ["variables/freezing.h"],
    implementation_deps = [":node_marks"],
    deps = [":scope"],
)

runnel_library(
    name = "function",
    srcs = ["eager/function.cc"],
    hdrs = [
        "eager/function.h",
        "eager/function_state.h",
    ],
    implementation_deps = [":freezing"],
    deps = [
        ":scope",
        "//cc/ops:control_flow",
    ],
)

runnel_library(
    name = "initialization",
    srcs = ["variables/initialization.cc"],
    hdrs = ["variables/initialization.h"],
    deps = [
        ":scope",
        "//cc/ops:control_flow_ops",
        "//core/runtime:local_session",
    ],
)

runnel_library(
    name = "variables",
    srcs = ["variables/variables.cc"],
    hdrs = ["variables/variables.h"],
    implementation_deps = [":freezing"],
    deps = [
        ":initialization",
        ":scope",
        "//cc/ops",
    ],
)

runnel_library(
    name = "session",
    srcs = [
        "session/callable.cc",
        "session/cluster.cc",
        "session/compiled_graph.cc",
        "session/plugins.cc",
        "session/run_controls.cc",
        "session/server.cc",
        "session/session.cc",
        "session/targets.cc",
    ],
    hdrs = [
        "session/callable.h",
        "session/cluster.h",
        "session/compiled_graph.h",
        "session/plugins.h",
        "session/run_controls.h",
        "session/server.h",
        "session/session.h",
        "session/session_access.h",
        "session/session_options.h",
        "session/step_profile.h",
        "session/targets.h",
    ],
    deps = [
        ":initialization",
        ":scope",
        "//cc/lowerings",
        "//core/distributed:cluster",
        "//core/distributed:rendezvous",
        "//core/runtime:local_session",
        "//core/runtime/plugins:plugin_loader",
        "//third_party:nlohmann_json",
    ],
)

runnel_test(
    name = "cc_test",
    srcs = [
        "eager/eager_test.cc",
        "eager/function_test.cc",
        "graph/operators_test.cc",
        "graph/scope_test.cc",
        "session/callable_test.cc",
        "session/session_test.cc",
        "variables/initialization_test.cc",
        "variables/variable_test.cc",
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
        "session/cluster_test.cc",
        "session/server_test.cc",
    ],
    data = [
        "//tools:make_certificates.sh",
        "@runnel_conda//:openssl",
    ],
    env = GRPC_TEST_ENV,
    deps = [
        "//core/distributed:cluster",
        "//testing:cluster",
        "//testing:graphs",
        "//testing:process",
    ],
)
