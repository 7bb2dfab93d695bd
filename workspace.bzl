"""What a workspace calls to use Runnel, this one included."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//third_party:conda.bzl", "conda_toolchain")
load("//third_party:fashion_mnist.bzl", "fashion_mnist")
load("//third_party:rules_cc.bzl", "rules_cc")

# buildifier: disable=unnamed-macro
def runnel_workspace():
    """Declares Runnel's dependencies and registers the C++20 toolchain that they were built for."""
    maybe(rules_cc, name = "rules_cc")
    conda_toolchain(name = "runnel_conda")
    fashion_mnist(name = "runnel_fashion_mnist")
    native.register_toolchains("@runnel_conda//:toolchain")
