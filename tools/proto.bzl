"""Compiles .proto files with the environment's protoc."""

load(":cc.bzl", "runnel_library")

def runnel_proto_library(name, src, **kwargs):
    """A C++ library for one .proto file that imports no other.

    Args:
      name: The library's name.
      src: The .proto file.
      **kwargs: Passed to the library.
    """
    stem = src.removesuffix(".proto")
    protoc = Label("@runnel_conda//:protoc")
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = [stem + ".pb.cc", stem + ".pb.h"],
        cmd = "$(execpath {}) -I$$(dirname $<) --cpp_out=$(RULEDIR) $<".format(protoc),
        tools = [protoc],
    )
    runnel_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        copts = ["-w"],
        deps = [Label("//third_party:protobuf")],
        **kwargs
    )
