"""What a workspace calls to use Runnel, this one included."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//third_party:conda.bzl", "conda_aarch64", "conda_x86_64")
load("//third_party:fashion_mnist.bzl", "fashion_mnist")
load("//third_party:rules_cc.bzl", "rules_cc")

# buildifier: disable=unnamed-macro
def runnel_workspace():
    """Declares Runnel's dependencies and registers the C++20 toolchains that they were built for."""
    maybe(rules_cc, name = "rules_cc")
    conda_x86_64(name = "runnel_conda")
    conda_aarch64(name = "runnel_conda_aarch64")
    fashion_mnist(name = "runnel_fashion_mnist")
    native.register_toolchains(str(Label("//tools/toolchains:all")))
