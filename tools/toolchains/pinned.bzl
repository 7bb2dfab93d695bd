"""Compiles Runnel with its own GCC in a workspace that has another C++ toolchain.

Runnel's sources and its prebuilt libraries need that GCC. Its public headers do not.
"""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")

def _toolchain_id_flag(ctx):
    return [config_common.FeatureFlagInfo(value = find_cc_toolchain(ctx).toolchain_id)]

toolchain_id_flag = rule(
    implementation = _toolchain_id_flag,
    toolchains = use_cc_toolchain(),
)

_TOOLCHAINS = "//command_line_option:extra_toolchains"

def _prefer_runnels_toolchains(_settings, _attr):
    return {_TOOLCHAINS: [str(Label(":all"))]}

def _pinned_library(ctx):
    library = ctx.attr.library[0]
    return [
        DefaultInfo(files = library[DefaultInfo].files, runfiles = library[DefaultInfo].default_runfiles),
        cc_common.merge_cc_infos(direct_cc_infos = [library[CcInfo], ctx.attr._runtime[CcInfo]]),
    ]

pinned_library = rule(
    implementation = _pinned_library,
    attrs = {
        "library": attr.label(
            cfg = transition(implementation = _prefer_runnels_toolchains, inputs = [], outputs = [_TOOLCHAINS]),
            providers = [CcInfo],
        ),
        "_runtime": attr.label(default = ":runtime"),
    },
)

def public_library(name, actual):
    """Makes a library of Runnel's usable with any toolchain.

    Args:
      name: The name that users depend on.
      actual: The library.
    """
    pinned_library(name = name + "_pinned", library = actual, tags = ["manual"], visibility = ["//visibility:private"])

    # A transition that is not needed would compile everything a second time.
    native.alias(
        name = name,
        actual = select({Label(":in_use"): actual, "//conditions:default": name + "_pinned"}),
        visibility = ["//visibility:public"],
    )
