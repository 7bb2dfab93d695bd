load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@runnel//:defs.bzl", "runnel_gen_op_wrappers_cc")

cc_library(
    name = "cube_op",
    srcs = ["cube_op.cc"],
    deps = ["@runnel"],
    alwayslink = True,
)

runnel_gen_op_wrappers_cc(
    name = "my_ops",
    op_lib_names = [":cube_op"],
)

cc_binary(
    name = "fit",
    srcs = ["fit.cc"],
    deps = [
        ":my_ops",
        "@runnel",
    ],
)
