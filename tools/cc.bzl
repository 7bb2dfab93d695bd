"""The C++ rules with the settings that Runnel needs in any workspace.

`kind` is a key of COPTS. A target with `copts` of its own cannot use precompiled headers.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools/toolchains:pinned.bzl", "public_library")
load(":copts.bzl", "COPTS")

def include_prefix():
    """Returns the folder under which the current package's headers are included."""
    return "/".join(["runnel", native.package_name()]).rstrip("/")

def _options(kind, copts, deps, srcs):
    if copts or [source for source in srcs if source.endswith(".c")]:
        return {"copts": COPTS[kind] + copts, "deps": deps}
    return {
        "copts": COPTS[kind] + ["-include", "precompiled_{}.h".format(kind)],
        "deps": deps + [Label("//tools/precompiled:" + kind)],
    }

def runnel_library(name, kind = "plain", copts = [], deps = [], **kwargs):
    """A cc_library whose headers are included as "runnel/PACKAGE/FILE.h"."""
    cc_library(name = name, include_prefix = include_prefix(), linkstatic = True, **(_options(kind, copts, deps, kwargs.get("srcs", [])) | kwargs))

def runnel_public_library(name, **kwargs):
    """A runnel_library that other workspaces may depend on, whatever their toolchain."""
    runnel_library(name = name + "_library", visibility = ["//visibility:private"], **kwargs)
    public_library(name = name, actual = name + "_library")

def runnel_binary(name, kind = "plain", copts = [], deps = [], **kwargs):
    cc_binary(name = name, **(_options(kind, copts, deps, kwargs.get("srcs", [])) | kwargs))

def runnel_test(name, deps = [], size = "small", **kwargs):
    """A GoogleTest binary."""
    deps = deps + [Label("//third_party:googletest")]
    cc_test(name = name, linkstatic = True, size = size, **(_options("test", [], deps, kwargs.get("srcs", [])) | kwargs))
