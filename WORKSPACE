workspace(name = "runnel")

load("//:workspace.bzl", "runnel_workspace")

runnel_workspace()

load("//tools/lint:linters.bzl", "linters")

linters(name = "runnel_linters")

load("//fuzz:libfuzzer.bzl", "libfuzzer")

libfuzzer(name = "runnel_libfuzzer")

load("//third_party:minilm.bzl", "minilm")

minilm(name = "runnel_minilm")

load("//third_party:googletest.bzl", "googletest")

googletest(name = "runnel_googletest")
