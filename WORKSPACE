# Dependencies are in MODULE.bazel.
