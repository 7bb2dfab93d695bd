"""The C++ rules with the settings that Runnel needs in any workspace, with or without its .bazelrc."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Optimized even in a consumer's default build mode, where unoptimized kernels would be useless.
_COPTS = select({
    Label("//tools:debug"): [],
    "//conditions:default": ["-O2", "-DNDEBUG", "-fno-semantic-interposition"],
})

def include_prefix():
    """Returns the folder under which the current package's headers are included."""
    return "/".join(["runnel", native.package_name()]).rstrip("/")

def runnel_library(name, copts = [], **kwargs):
    """A cc_library whose headers are included as "runnel/PACKAGE/FILE.h"."""
    cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = include_prefix(),
        linkstatic = True,
        **kwargs
    )

def runnel_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def runnel_test(name, deps = [], size = "small", **kwargs):
    """A GoogleTest binary. Its own code is not optimized, which halves the time to compile it."""
    cc_test(
        name = name,
        copts = ["-O0"],
        deps = deps + [Label("//third_party:googletest")],
        linkstatic = True,
        size = size,
        **kwargs
    )
