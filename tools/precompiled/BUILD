load("//tools:copts.bzl", "COPTS")
load(":precompiled_header.bzl", "precompiled_header")

[
    precompiled_header(
        name = kind,
        testonly = kind == "test",
        src = "test.h" if kind == "test" else "library.h",
        copts = copts,
        visibility = ["//:__subpackages__"],
        deps = ["//third_party:googletest"] if kind == "test" else [],
    )
    for kind, copts in COPTS.items()
]
