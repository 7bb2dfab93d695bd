load("@rules_cc//cc:defs.bzl", "cc_library")

# Otherwise a prebuilt library would call the program's instrumented copies of its templates.
cc_library(
    name = "own_templates",
    additional_linker_inputs = ["own_templates.map"],
    linkopts = ["-Wl,--version-script=$(location own_templates.map)"],
    visibility = ["//visibility:public"],
)
