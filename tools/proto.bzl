"""Compiles .proto files with the environment's protoc."""

load(":cc.bzl", "include_prefix", "runnel_library")

def runnel_proto_library(name, imports = [], **kwargs):
    """A C++ library for NAME.proto, which others import as "runnel/PACKAGE/NAME.proto".

    Args:
      name: The library's name.
      imports: The names of those that it imports, directly or not, all in the same package.
      **kwargs: Passed to the library.
    """
    protoc = Label("@runnel_conda//:protoc")
    native.genrule(
        name = name + "_sources",
        srcs = [each + ".proto" for each in [name] + imports],
        outs = [name + ".pb.cc", name + ".pb.h"],
        cmd = " && ".join([
            "out=$$(mktemp -d)",
            "$(execpath {protoc}) -I{prefix}=$$(dirname $(execpath {name}.proto)) --cpp_out=$$out {prefix}/{name}.proto",
            "mv $$out/{prefix}/* $(RULEDIR)",
            "rm -r $$out",
        ]).format(name = name, prefix = include_prefix(), protoc = protoc),
        tools = [protoc],
    )
    runnel_library(
        name = name,
        srcs = [name + ".pb.cc"],
        hdrs = [name + ".pb.h"],
        copts = ["-w"],
        deps = imports + [Label("//third_party:protobuf")],
        **kwargs
    )
