"""Brings the linters' environment to Bazel, the first time a check needs it."""

load("//third_party:conda.bzl", "install_environment")

def _linters(ctx):
    prefix = install_environment(ctx, Label(":environment.yml"))
    ctx.symlink(prefix + "/bin/clang-tidy", "clang-tidy")
    ctx.file("BUILD", 'exports_files(["clang-tidy"])\n', executable = False)

linters = repository_rule(implementation = _linters)
