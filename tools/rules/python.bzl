"""Programs and tests that run on the pinned Python, with wheels and locked libraries on their path."""

load(":pythons.bzl", "DEFAULT_PYTHON", "PYTHONS", "root")

visibility("//tools/...")

SiteInfo = provider("Folders for sys.path: a package's unpacked wheel and its dependencies'.", fields = ["folders"])

RUNTIME = [Label("@runtime//:root"), Label("@torch//:root")]

# A program runs in the folder that it was called from, and a test in its repository's runfiles.
# Tests run side by side, where spinning OpenMP threads would starve each other.
_LAUNCHER = """#!/usr/bin/env bash
export RUNFILES_DIR=$(cd "${{RUNFILES_DIR:-$0.runfiles}}" && pwd)
export PYTHONPATH={path} PYTHONDONTWRITEBYTECODE=1
{exports}
if [[ -n ${{TEST_TMPDIR:-}} ]]; then
  export HOME=$TEST_TMPDIR OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive
  cd "$RUNFILES_DIR/{repository}"
else
  cd "${{BUILD_WORKING_DIRECTORY:-.}}"
fi
exec "{python}/bin/python3" -s -P -m {module} {args} "$@"
"""

def is_root_module():
    """Whether this repository is being built by itself, and not as another module's dependency."""
    return Label(":python.bzl").repo_name == ""

def runfiles_path(ctx, file):
    """Returns the path of `file` from the root of the runfiles."""
    path = file.short_path
    return path[3:] if path.startswith("../") else ctx.workspace_name + "/" + path

def _location(ctx, file):
    return "$RUNFILES_DIR/" + runfiles_path(ctx, file)

def _launcher_impl(ctx):
    folders = depset(transitive = [dep[SiteInfo].folders if SiteInfo in dep else dep.files for dep in ctx.attr.deps])
    repository = ctx.label.repo_name or ctx.workspace_name
    path = [_location(ctx, f) for f in folders.to_list()] + ["$RUNFILES_DIR/" + repository]
    named = {name: target.files.to_list() for name, target in ctx.attr.paths.items()}
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, is_executable = True, content = _LAUNCHER.format(
        args = " ".join(['"{}"'.format(arg) for arg in ctx.attr.arguments]),
        exports = "\n".join([
            'export {}="{}"'.format(name, ":".join([_location(ctx, f) for f in files]))
            for name, files in named.items()
        ]),
        module = ctx.attr.module,
        path = '"{}"'.format(":".join(path)),
        python = _location(ctx, ctx.file.python),
        repository = repository,
    ))
    files = ctx.files.srcs + [ctx.file.python] + [f for files in named.values() for f in files]
    return DefaultInfo(executable = script, runfiles = ctx.runfiles(files, transitive_files = folders))

_ATTRIBUTES = {
    "arguments": attr.string_list(doc = "Passed ahead of the caller's. The shell expands variables in them."),
    "deps": attr.label_list(allow_files = True, doc = "Packages, and roots from third_party."),
    "module": attr.string(mandatory = True, doc = "What `python -m` runs. The repository's root is on the path."),
    "paths": attr.string_keyed_label_dict(allow_files = True, doc = "Variables that hold a target's paths, with colons."),
    "srcs": attr.label_list(allow_files = True),
    "python": root(PYTHONS[DEFAULT_PYTHON]),
}

_binary = rule(_launcher_impl, attrs = _ATTRIBUTES, executable = True)
_launcher_test = rule(_launcher_impl, attrs = _ATTRIBUTES, test = True)

def py_binary(name, **kwargs):
    """Runs `module` under `bazel run`."""
    _binary(name = name, **kwargs)

def py_test(name, timeout = "long", **kwargs):
    """Runs `module`, and passes if it exits with 0."""
    _launcher_test(name = name, timeout = timeout, **kwargs)

def pytest(name, srcs, deps, data = [], arguments = [], newest_python = False, **kwargs):
    """Runs pytest on `srcs`: test modules, and Markdown pages whose examples are doctests.

    With `newest_python` it runs on Python 3.14, with another torch, and `deps` must be pure Python.
    """
    here = native.package_name()
    libraries = RUNTIME + [Label("@testing//:root")]
    if newest_python:
        libraries = [Label("@libraries-py314//:root")]
        kwargs["python"] = Label("@py314-torch//:root")
    if is_root_module():
        libraries.append(Label("@peers//:root"))
    py_test(
        name = name,
        module = "pytest",
        arguments = ["-q", "-pno:cacheprovider", "-mnot by_hand", "--junitxml=$XML_OUTPUT_FILE", "--basetemp=$TEST_TMPDIR/pytest"] +
                    arguments + ["{}/{}".format(here or ".", src) for src in srcs],
        srcs = srcs + data + [Label("//:pytest_settings")],
        deps = deps + libraries,
        **kwargs
    )
