"""The rules that BUILD files use. Everything under rules/ is private."""

load("//tools/rules:native.bzl", _native_extension = "native_extension", _native_library = "native_library")
load("//tools/rules:package.bzl", _py_package = "py_package", _sources = "sources")
load("//tools/rules:python.bzl", _RUNTIME = "RUNTIME", _py_binary = "py_binary", _py_test = "py_test", _pytest = "pytest")

RUNTIME = _RUNTIME
native_extension = _native_extension
native_library = _native_library
py_binary = _py_binary
py_package = _py_package
py_test = _py_test
pytest = _pytest
sources = _sources
