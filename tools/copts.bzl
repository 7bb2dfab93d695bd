"""Compiler options that hold in any workspace, with or without Runnel's .bazelrc."""

# Optimized even in a consumer's default build mode, where unoptimized kernels would be useless.
_OPTIMIZED = ["-fPIC"] + select({
    Label("//tools:debug"): [],
    "//conditions:default": ["-O2", "-DNDEBUG", "-fno-semantic-interposition"],
})

# Instrumented code takes too long to optimize in full.
def _if_sanitized(level):
    return select({Label("//tools:sanitized"): [level], "//conditions:default": []})

# The options for each kind of code. Each kind has its own precompiled headers.
COPTS = {
    "kernels": _OPTIMIZED + ["-fno-math-errno", "-fvect-cost-model=cheap", "-fwrapv"] + _if_sanitized("-O1"),
    "plain": _OPTIMIZED + _if_sanitized("-Og"),
    # For what only calls ops or waits for a network. Optimizing for speed takes twice as long.
    "small": _OPTIMIZED + ["-Os"] + _if_sanitized("-O0"),
    "test": ["-fPIC", "-O0"],
}
