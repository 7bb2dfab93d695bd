load("//tools:copts.bzl", "COPTS")
load(":precompiled_header.bzl", "precompiled_header")

[
    precompiled_header(
        name = kind,
        src = "test.h" if kind == "test" else "library.h",
        copts = copts,
        visibility = ["//:__subpackages__"],
    )
    for kind, copts in COPTS.items()
]
