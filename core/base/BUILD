load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:base_and_above"])

runnel_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
)

runnel_library(
    name = "errors",
    srcs = ["fork.cc"],
    hdrs = [
        "errors.h",
        "fork.h",
    ],
    deps = [
        ":dcheck",
        ":status",
        "//third_party:abseil",
    ],
)

runnel_library(
    name = "arithmetic",
    hdrs = ["arithmetic.h"],
)

runnel_library(
    name = "function_ref",
    hdrs = ["function_ref.h"],
)

runnel_library(
    name = "recent_cache",
    hdrs = ["recent_cache.h"],
    deps = [":status"],
)

runnel_library(
    name = "cpu",
    srcs = ["cpu.cc"],
    hdrs = ["cpu.h"],
    deps = [":arithmetic"],
)

runnel_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    implementation_deps = [":cpu"],
    deps = [
        ":arithmetic",
        ":function_ref",
    ],
)

runnel_library(
    name = "memory_budget",
    srcs = [
        "memory_budget.cc",
        "memory_limits.cc",
    ],
    hdrs = [
        "memory_budget.h",
        "memory_limits.h",
    ],
    deps = [":errors"],
)

runnel_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    implementation_deps = [":memory_budget"],
    deps = [":errors"],
)

runnel_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = [
        "file.h",
        "warning.h",
    ],
    implementation_deps = [":memory_budget"],
    deps = [":errors"],
)

runnel_library(
    name = "mapped_file",
    srcs = ["mapped_file.cc"],
    hdrs = ["mapped_file.h"],
    implementation_deps = [
        ":file",
        ":private_copies",
    ],
    deps = [":status"],
)

runnel_library(
    name = "private_copies",
    hdrs = ["private_copies.h"],
)

runnel_library(
    name = "version",
    hdrs = ["version.h"],
)

runnel_test(
    name = "base_test",
    srcs = [
        "memory_test.cc",
        "thread_pool_test.cc",
    ],
    deps = [
        ":cpu",
        ":memory",
        ":memory_budget",
        ":recent_cache",
        ":thread_pool",
        "//testing:files",
        "//testing:status",
    ],
)

runnel_test(
    name = "file_test",
    srcs = ["file_test.cc"],
    linkopts = ["-Wl,--wrap=open"],
    deps = [
        ":file",
        "//testing:files",
        "//testing:status",
    ],
)

runnel_library(
    name = "readable_folders",
    srcs = ["readable_folders.cc"],
    hdrs = ["readable_folders.h"],
    deps = [":errors"],
)

runnel_library(
    name = "shared_array",
    hdrs = ["shared_array.h"],
)

runnel_library(
    name = "duration",
    hdrs = ["duration.h"],
)

runnel_library(
    name = "dcheck",
    hdrs = ["dcheck.h"],
)
