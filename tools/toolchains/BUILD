# GCC from conda-forge, for x86-64 and for aarch64. Each is installed when a build first needs it.

load("//third_party:gcc.bzl", "TOOLCHAIN_ID")
load(":pinned.bzl", "toolchain_id_flag")

package(default_visibility = ["//:__subpackages__"])

CPUS = {
    "aarch64": "@runnel_conda_aarch64",
    "x86_64": "@runnel_conda",
}

[
    toolchain(
        name = "gcc_" + cpu,
        exec_compatible_with = [
            "@platforms//cpu:x86_64",
            "@platforms//os:linux",
        ],
        target_compatible_with = [
            "@platforms//cpu:" + cpu,
            "@platforms//os:linux",
        ],
        toolchain = repository + "//:gcc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
        visibility = ["//visibility:public"],
    )
    for cpu, repository in CPUS.items()
]

# What another toolchain needs to link the objects that these made.
alias(
    name = "runtime",
    actual = select({"@platforms//cpu:" + cpu: repository + "//:runtime" for cpu, repository in CPUS.items()}),
)

platform(
    name = "linux_aarch64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
    visibility = ["//visibility:public"],
)

toolchain_id_flag(name = "id")

config_setting(
    name = "in_use",
    flag_values = {":id": TOOLCHAIN_ID},
)
