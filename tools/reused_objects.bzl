"""C++ rules that take a source's object file, where one lies in `_objs/TARGET`, in its place.

Bazel's cache cannot serve another workspace, since each path in a command differs there. So
tools/test_consumer.sh puts these rules and the objects into its copy of Runnel.
"""

load("@rules_cc//cc:defs.bzl", _cc_binary = "cc_binary", _cc_library = "cc_library", _cc_test = "cc_test")

def _object_or_source(target, source):
    stem, _, extension = source.rpartition("/")[2].rpartition(".")
    objects = native.glob(["_objs/{}/{}.o".format(target, stem)], allow_empty = True) if extension == "cc" else []
    return objects[0] if objects else source

def cc_library(name, srcs = [], **kwargs):
    _cc_library(name = name, srcs = [_object_or_source(name, source) for source in srcs], **kwargs)

def cc_binary(name, srcs = [], **kwargs):
    _cc_binary(name = name, srcs = [_object_or_source(name, source) for source in srcs], **kwargs)

cc_test = _cc_test
