"""Compiles the C++ blocks of Markdown pages. extract_code.awk says how a page marks them."""

load("//tools:cc.bzl", "runnel_library")

def docs_code(name, pages, deps):
    """A library that nothing links. It is one unoptimized file, so the headers are parsed once.

    Args:
      name: The library's name.
      pages: The Markdown files.
      deps: The libraries whose headers their code includes.
    """
    script = "//tools/docs:extract_code.awk"
    native.genrule(
        name = name + "_source",
        srcs = pages + [script],
        outs = [name + ".cc"],
        cmd = "awk -f " + " ".join(["$(location {})".format(file) for file in [script] + pages]) + " >$@",
    )
    runnel_library(name = name, testonly = True, srcs = [name + ".cc"], kind = "test", deps = deps)
