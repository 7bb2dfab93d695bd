load("//tools:cc.bzl", "runnel_library", "runnel_test")

package(default_visibility = ["//tools/layers:framework_and_above"])

runnel_library(
    name = "tensor",
    srcs = [
        "convert.cc",
        "dtype_traits.cc",
        "numpy_numbers.cc",
        "numpy_text.cc",
        "shape.cc",
        "shape_math.cc",
        "tensor.cc",
    ],
    hdrs = [
        "convert.h",
        "dtype.h",
        "dtype_traits.h",
        "numpy_numbers.h",
        "numpy_text.h",
        "resource.h",
        "shape.h",
        "shape_math.h",
        "tensor.h",
        "tensor_storage.h",
        "variant.h",
    ],
    copts = ["-fvect-cost-model=cheap"],
    deps = [
        "//core/base:errors",
        "//core/base:memory",
    ],
)

runnel_library(
    name = "complex",
    hdrs = ["complex.h"],
    deps = [":tensor"],
)

runnel_library(
    name = "tensor_text",
    srcs = ["tensor_text.cc"],
    hdrs = ["tensor_text.h"],
    deps = [":tensor"],
)

runnel_library(
    name = "registry",
    hdrs = ["registry.h"],
)

runnel_library(
    name = "op",
    srcs = [
        "attrs.cc",
        "fused_op_params.cc",
        "inference.cc",
        "node_def.cc",
        "op.cc",
        "op_def.cc",
        "op_registry.cc",
        "op_spec.cc",
        "shape_context.cc",
    ],
    hdrs = [
        "attrs.h",
        "fused_op_params.h",
        "inference.h",
        "node_def.h",
        "op.h",
        "op_def.h",
        "op_registry.h",
        "op_roles.h",
        "op_spec.h",
        "shape_context.h",
    ],
    deps = [
        ":registry",
        ":tensor",
    ],
)

runnel_library(
    name = "kernel",
    srcs = [
        "kernel.cc",
        "kernel_registry.cc",
        "run_control.cc",
    ],
    hdrs = [
        "kernel.h",
        "kernel_call.h",
        "kernel_registry.h",
        "run_control.h",
    ],
    deps = [
        ":op",
        "//core/base:function_ref",
        "//core/base:thread_pool",
    ],
)

runnel_test(
    name = "framework_test",
    srcs = [
        "dlpack_test.cc",
        "op_test.cc",
        "tensor_test.cc",
    ],
    deps = [
        ":dlpack",
        ":op",
        "//testing:status",
    ],
)

runnel_library(
    name = "dlpack",
    srcs = [
        "dlpack.cc",
        "dlpack_unversioned.cc",
    ],
    hdrs = ["dlpack.h"],
    deps = [
        ":tensor",
        "//third_party:dlpack",
    ],
)

runnel_test(
    name = "numpy_text_test",
    srcs = ["numpy_text_test.cc"],
    data = ["testdata/printed.txt"],
    deps = [
        ":tensor",
        "//testing:files",
        "//testing:status",
    ],
)

runnel_library(
    name = "compiler_options",
    hdrs = ["compiler_options.h"],
)
