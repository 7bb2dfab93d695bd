load("//tools:cc.bzl", "runnel_library", "runnel_test")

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
        "layered_function.cc",
        "plan.cc",
        "plan_key.cc",
        "runnable.cc",
        "shape_cache.cc",
        "shared_stage.cc",
        "weights.cc",
    ],
    hdrs = [
        "compiled_function.h",
        "dynamic_step.h",
        "executor.h",
        "invoke.h",
        "layered_function.h",
        "plan.h",
        "plan_key.h",
        "runnable.h",
        "shape_cache.h",
        "shared_stage.h",
        "weights.h",
    ],
    implementation_deps = ["//core/base:mapped_file"],
    deps = [
        ":resources",
        "//core/base:cpu",
        "//core/base:recent_cache",
        "//core/framework:kernel",
        "//core/graph:deciding_arguments",
        "//core/graph:layers",
        "//core/runtime:arena_layout",
        "//core/runtime:pipeline",
        "//core/runtime:schedule",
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
        "//core/graph:lower",
        "//core/graph:prune",
    ],
)

runnel_test(
    name = "runtime_test",
    srcs = [
        "concurrency_test.cc",
        "executor_test.cc",
        "new_shapes_test.cc",
        "shape_cache_test.cc",
    ],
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
        "//core/graph:lower",
    ],
)

runnel_library(
    name = "pipeline",
    srcs = [
        "dump.cc",
        "pipeline.cc",
    ],
    hdrs = [
        "dump.h",
        "pipeline.h",
    ],
    deps = [
        "//core/base:file",
        "//core/framework:compiler_options",
        "//core/graph:graph_text",
        "//core/graph:lower",
    ],
)

runnel_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = ["//core/graph"],
)

runnel_library(
    name = "arena_layout",
    srcs = ["arena_layout.cc"],
    hdrs = ["arena_layout.h"],
    deps = [
        "//core/base:arithmetic",
        "//core/base:dcheck",
        "//core/base:memory",
    ],
)

runnel_test(
    name = "arena_layout_test",
    srcs = ["arena_layout_test.cc"],
    deps = [":arena_layout"],
)
