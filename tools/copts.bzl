"""Compiler options that hold in any workspace, with or without Runnel's .bazelrc."""

# Optimized even in a consumer's default build mode, where unoptimized kernels would be useless.
_OPTIMIZED = ["-fPIC"] + select({
    Label("//tools:debug"): [],
    "//conditions:default": ["-O2", "-DNDEBUG", "-fno-semantic-interposition"],
})

# The options for each kind of code. Each kind has its own precompiled headers.
COPTS = {
    "kernels": _OPTIMIZED + ["-fno-math-errno", "-fvect-cost-model=cheap", "-fwrapv"],
    "plain": _OPTIMIZED,
    # For what only calls ops or waits for a network. Optimizing for speed takes twice as long.
    "small": _OPTIMIZED + ["-Os"],
    "test": ["-fPIC", "-O0"],
}
