"""Runnel's public Bazel macros."""

load("//cc/generator:wrappers.bzl", _runnel_gen_op_wrappers_cc = "runnel_gen_op_wrappers_cc")

runnel_gen_op_wrappers_cc = _runnel_gen_op_wrappers_cc
