"""Reads which package requires which from their pyproject.toml files, starting at the umbrella's."""

_PREFIX = "tensorwrench-"

def _siblings(rctx, area):
    text = rctx.read(Label("//packages/{}:pyproject.toml".format(area)))
    required = text.partition("\ndependencies = [")[2].partition("\n[")[0].split('"')
    return [line[len(_PREFIX):].partition(">")[0].partition("[")[0] for line in required if line.startswith(_PREFIX)]

def _layers_impl(rctx):
    siblings = {area: _siblings(rctx, area) for area in _siblings(rctx, "tensorwrench")}
    rctx.file("BUILD.bazel")
    rctx.file("layers.bzl", "SIBLINGS = {}\n".format(siblings))

layers = repository_rule(_layers_impl, doc = "`SIBLINGS` maps each package below the umbrella to those it requires.")
