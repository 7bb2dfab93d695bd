"""Brings libFuzzer to Bazel, the first time the fuzzer is built."""

load("//third_party:conda.bzl", "install_environment")

def _libfuzzer(ctx):
    prefix = install_environment(ctx, Label(":environment.yml"))
    ctx.symlink(prefix + "/lib/clang/22/lib/linux/libclang_rt.fuzzer-x86_64.a", "libfuzzer.a")
    ctx.file("BUILD", 'exports_files(["libfuzzer.a"])\n', executable = False)

libfuzzer = repository_rule(implementation = _libfuzzer)
