"""One distribution: its wheels, its tests, and the unpacked wheel that everything else imports."""

load("@layers//:layers.bzl", "SIBLINGS")
load("@rules_python//python:py_info.bzl", "PyInfo")
load(":machines.bzl", "DEFAULT_MACHINE", "builds")
load(":python.bzl", "SiteInfo", "is_root_module", "pytest", "runfiles_path")
load(":pythons.bzl", "DEFAULT_PYTHON", "PYTHONS", "root")

visibility("//tools/...")

_JUNK = ["**/__pycache__/**", "**/*.so", "**/.*_cache/**", "**/.hypothesis/**"]

def _wheel_impl(ctx):
    # Folders, because only pyproject.toml knows the version in the wheel's name.
    wheel = ctx.actions.declare_directory(ctx.label.name)
    site = ctx.actions.declare_directory(ctx.label.name + ".site")
    sources = ctx.files.srcs + [ctx.file.pyproject] + ctx.files._hook
    extension = ctx.files.extension
    ctx.actions.run(
        executable = ctx.file._python.path + "/bin/python3",
        arguments = ["-s", "-B", ctx.file._builder.path, "--project", ctx.file.pyproject.dirname] +
                    ["--wheel", wheel.path, "--site", site.path] + ["--extension=" + f.path for f in extension] +
                    [f.path for f in sources],
        env = {"PYTHONPATH": ctx.file._hatchling.path},
        inputs = sources + extension + [ctx.file._builder, ctx.file._hatchling, ctx.file._python],
        outputs = [wheel, site],
        mnemonic = "Wheel",
    )
    return [DefaultInfo(files = depset([wheel])), SiteInfo(folders = depset([site]))]

_wheel = rule(
    _wheel_impl,
    attrs = {
        "extension": attr.label(allow_single_file = True),
        "pyproject": attr.label(allow_single_file = True),
        "srcs": attr.label_list(allow_files = True),
        "_builder": root("//tools/wheel:build.py"),
        "_hatchling": root("@hatchling//:root"),
        "_hook": attr.label(default = "//tools/wheel:native_hook"),
        "_python": root(PYTHONS[DEFAULT_PYTHON]),
    },
)

def _library_impl(ctx):
    unpacked = [folder for wheel in ctx.attr.wheels for folder in wheel[SiteInfo].folders.to_list()]
    site = unpacked[0]
    if len(unpacked) > 1:
        site = ctx.actions.declare_directory(ctx.label.name + ".site")
        ctx.actions.run_shell(
            command = 'for folder in "${@:2}"; do cp -RLf --no-preserve=mode "$folder/." "$1"; done',
            arguments = [folder.path for folder in [site] + unpacked],
            inputs = unpacked,
            outputs = [site],
            mnemonic = "MergeWheels",
        )
    folders = depset([site], transitive = [dep[SiteInfo].folders for dep in ctx.attr.deps])
    return [
        DefaultInfo(files = ctx.attr.wheels[0].files, runfiles = ctx.runfiles(transitive_files = folders)),
        SiteInfo(folders = folders),
        PyInfo(
            imports = depset([runfiles_path(ctx, folder) for folder in folders.to_list()]),
            transitive_sources = depset(),
            uses_shared_libraries = True,
        ),
    ]

_library = rule(
    _library_impl,
    doc = "A package with its siblings, as a dependency for our rules and for those of rules_python.",
    attrs = {
        "deps": attr.label_list(providers = [SiteInfo]),
        "wheels": attr.label_list(providers = [SiteInfo], doc = "They differ only in their compiled module."),
    },
)

def sources(ignored = []):
    """Declares `:sources`, every file from this folder down, for the linters and the repository-wide tests.

    Args:
      ignored: patterns for the packages below that .bazelignore lists.
    """
    below = native.subpackages(include = ["**"], exclude = ignored, allow_empty = True)
    native.filegroup(
        name = "sources",
        srcs = native.glob(["**"], exclude = _JUNK) + ["//{}/{}:sources".format(native.package_name(), p) for p in below],
        visibility = [Label("//:__subpackages__")],
    )

def _is_pure(name, extension):
    """Whether a package runs with no compiled module: its own, or a sibling's."""
    return not extension and name in SIBLINGS and not [area for area in SIBLINGS[name] if area in ("decoding", "native")]

def py_package(name, folders, deps = [], extension = None, test_data = [], test_deps = [], integration_tests = [], shards = {}):
    """Declares `name` (what others depend on), `:wheels`, `:tests` and `:examples`.

    Args:
      name: the folder's name under packages/.
      folders: what it owns under tensorwrench/. Their docstring examples run as tests.
      deps: the packages that it imports. A sibling is visible to it only if its pyproject.toml requires that one.
      extension: the name of a native_extension. Each of its builds gets a wheel, beside the one without it.
      test_data: further files for its tests.
      test_deps: further libraries for its tests.
      integration_tests: the test files that need `test_deps`. The others of a pure package also run on the newest Python.
      shards: test targets to split off from `:tests`, as name to file patterns.
    """
    users = [area for area, required in SIBLINGS.items() if name in required]
    allowed = [Label("//packages:outside")] + [Label("//packages/{}:__pkg__".format(user)) for user in users]
    wheels = {"wheel" + target.removeprefix(extension): target for target, _, _ in builds(extension)} if extension else {}
    wheels["wheel"] = None

    # Our own programs run on one Python. Another module's may run on any, so it gets the compiled module of each.
    imported = wheels.keys()[:1]
    if extension and not is_root_module():
        imported = [target for target, machine, _ in builds("wheel") if machine == DEFAULT_MACHINE]
    for wheel, module in wheels.items():
        _wheel(
            name = wheel,
            srcs = native.glob(["src/**", "LICENSE", "README.md"], exclude = _JUNK),
            extension = module,
            pyproject = "pyproject.toml",
            visibility = allowed,
        )
    _library(name = name, wheels = imported, deps = deps, visibility = allowed)
    native.filegroup(name = "wheels", srcs = wheels.keys(), visibility = ["//visibility:public"])
    sources()
    if not is_root_module():
        return  # The tests need repositories that only the root module has.

    support = native.glob(["tests/**"], exclude = _JUNK + ["tests/test_*.py"], allow_empty = True) + test_data
    if extension and native.existing_rule(extension + "_emulated"):
        support += [extension + "_emulated", Label("//tools/cuda_emulator:backends.py")]
    split_off = [pattern for patterns in shards.values() for pattern in patterns]
    groups = {shard: native.glob(patterns) for shard, patterns in shards.items()}
    groups["tests"] = native.glob(["tests/test_*.py"], exclude = split_off, allow_empty = True)
    for target, srcs in groups.items():
        if srcs:
            pytest(name = target, srcs = srcs, data = support, deps = [name] + test_deps)
    if _is_pure(name, extension) and groups["tests"]:
        pytest(
            name = "tests_on_newest_python",
            srcs = native.glob(["tests/test_*.py"], exclude = integration_tests, allow_empty = True),
            data = support,
            newest_python = True,
            deps = [name],
        )
    pytest(
        name = "examples",
        srcs = ["README.md"],
        arguments = ["--doctest-modules", "--pyargs"] + ["tensorwrench." + folder for folder in folders],
        deps = [name],
    )
