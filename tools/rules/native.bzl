"""C++ and CUDA, compiled by the pinned toolchains into pybind11 modules."""

load(":cuda.bzl", "CUDA", "CUDA_INCLUDE", "CUDA_RUNTIME", "nvcc_command")
load(":machines.bzl", "DEFAULT_MACHINE", "MACHINES", "MachineInfo", "builds", "instruction_sets_flag", "to_machine")
load(":pythons.bzl", "DEFAULT_PYTHON", "PYTHONS", "root")

visibility("//tools/...")

_NativeInfo = provider(fields = {
    "headers": "Its own and its dependencies'.",
    "includes": "-I flags.",
    "objects": "Lists of object files, by instruction set. Those that run on any CPU are under None.",
})

_COMMON = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fno-strict-aliasing", "-pthread"]

# Without contraction, a loop's vector body and its scalar tail round alike.
_CPU = _COMMON + ["-ffp-contract=off", "-fno-math-errno", "-Wall", "-Wextra", "-Werror"]

# tools/cuda_emulator/memory.cpp defines the hooks that this instrumentation calls.
_EMULATED = _COMMON + [
    "-xc++",
    "-O1",
    "-g1",
    "-includeintrinsics.h",
    "-fsanitize=thread,alignment,bounds,signed-integer-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
]

# By Bazel's -c. The default, fastbuild, is optimised too, since the wheels and the benchmarks come from it. Bindings are
# compiled for every Python and machine, and their own code is never the slow part.
_MODES = {
    "dbg": struct(kernels = ["-O0", "-g"], bindings = ["-O0", "-g"], cuda = ["-O0", "-g", "-lineinfo"]),
    "fastbuild": struct(kernels = ["-O3"], bindings = ["-O1"], cuda = ["-O3"]),
    "opt": struct(kernels = ["-O3", "-DNDEBUG"], bindings = ["-O3", "-DNDEBUG"], cuda = ["-O3", "-DNDEBUG"]),
}

_TOOLS = {
    "_architectures": attr.label(default = ":cuda_architectures"),
    "_cc": root(":compiler"),
    "_compile": attr.label(default = ":compile.sh", allow_single_file = True),
    "_machine": attr.label(default = ":machine"),
}

def _machine(ctx):
    return MACHINES[ctx.attr._machine[MachineInfo].name]

def _mode(ctx):
    return _MODES[ctx.var["COMPILATION_MODE"]]

def _user_flags(ctx):
    """Those of --copt and --cxxopt. They come last, so that they win."""
    return ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts

def _gxx(ctx):
    return "{}/bin/{}-conda-linux-gnu-g++".format(ctx.file._cc.path, ctx.attr._machine[MachineInfo].name)

def _compile(ctx, source, variant, command, inputs):
    name = "_objects/{}/{}/{}".format(ctx.label.name, variant, source.short_path.replace("../", ""))
    out, unused = ctx.actions.declare_file(name + ".o"), ctx.actions.declare_file(name + ".unused")
    ctx.actions.run(
        executable = ctx.file._compile,
        arguments = [unused.path] + command + ["-c", source.path, "-o", out.path],
        inputs = depset([source, ctx.file._cc] + inputs),
        outputs = [out, unused],
        unused_inputs_list = unused,
        env = {"PATH": "/usr/bin:/bin"},
        mnemonic = "Compile",
        progress_message = "Compiling {} ({})".format(source.short_path, variant),
    )
    return out

def _nvcc(ctx, source):
    command = nvcc_command(ctx.file.cuda.path, _gxx(ctx), _COMMON[1:], ctx.attr._architectures, source)

    # The preprocessor's flags must reach device code too.
    given = [flag if flag.startswith(("-D", "-U")) else "-Xcompiler=" + flag for flag in _user_flags(ctx)]
    return command + _mode(ctx).cuda + given

def _gather(ctx):
    """The headers and include folders of this target and its dependencies, and the dependencies' objects."""
    deps = [dep[_NativeInfo] for dep in ctx.attr.deps]
    here = "/".join([part for part in [ctx.label.workspace_root, ctx.label.package, ctx.attr.include] if part])
    headers = [f for f in ctx.files.srcs if f.extension in ("h", "cuh")] + [f for dep in deps for f in dep.headers]
    includes = ["-I" + here] + [flag for dep in deps for flag in dep.includes]
    objects = {
        isa: [f for dep in deps for f in dep.objects[isa]]
        for isa in [None] + _machine(ctx).instruction_sets.keys()[::-1]
    }
    return headers, includes, objects

def _library_impl(ctx):
    headers, includes, objects = _gather(ctx)
    gxx = [_gxx(ctx)] + _machine(ctx).flags + includes
    inputs = headers + ctx.files.cuda
    if ctx.file.cuda:
        gxx += ["-isystem", ctx.file.cuda.path + CUDA_INCLUDE]
    for_cpu = gxx + _CPU + _mode(ctx).kernels + ctx.attr.copts + _user_flags(ctx)
    for source in ctx.files.srcs:
        if source.extension == "cpp":
            objects[None].append(_compile(ctx, source, "host", for_cpu, inputs))
        elif source.extension == "cu" and ctx.attr.emulated:
            objects[None].append(_compile(ctx, source, "emulated", gxx + _EMULATED + _user_flags(ctx), inputs))
        elif source.extension == "cu":
            objects[None].append(_compile(ctx, source, "cuda", _nvcc(ctx, source) + includes, inputs))
    for isa, features in _machine(ctx).instruction_sets.items():
        flags = ["-m" + feature for feature in features] + ["-DTW_ISA=" + isa, "-isystem" + ctx.file._xsimd.path + "/include"]
        for source in ctx.files.isa_srcs:
            objects[isa].append(_compile(ctx, source, isa, for_cpu + flags, inputs + [ctx.file._xsimd]))
    return [
        DefaultInfo(files = depset([f for files in objects.values() for f in files])),
        _NativeInfo(headers = headers, includes = includes, objects = objects),
    ]

_SOURCES = {
    "cuda": attr.label(allow_single_file = True, doc = "The CUDA toolkit, if it needs one. Only then is that fetched."),
    "deps": attr.label_list(providers = [_NativeInfo]),
    "include": attr.string(doc = "The folder that #include paths start from, within this package."),
    "srcs": attr.label_list(allow_files = [".cpp", ".cu", ".cuh", ".h"]),
}

native_library = rule(
    _library_impl,
    fragments = ["cpp"],
    attrs = _TOOLS | _SOURCES | {
        "copts": attr.string_list(),
        "emulated": attr.bool(doc = "Compile the .cu files for the host, against tools/cuda_emulator."),
        "isa_srcs": attr.label_list(allow_files = [".cpp"], doc = "Compiled once for each instruction set."),
        "_xsimd": root("@xsimd//:root"),
    },
)

def _module_impl(ctx):
    headers, includes, objects = _gather(ctx)
    gxx = _gxx(ctx)
    flags = [
        "-isystem{}/include/python3.{}".format(ctx.file.python.path, ctx.attr.version[1:]),
        "-isystem{}/pybind11/include".format(ctx.file._pybind11.path),
        "-DTW_MODULE=" + ctx.outputs.out.basename.partition(".")[0],
        instruction_sets_flag(_machine(ctx)),
    ] + (["-DTW_WITH_CUDA"] if ctx.file.cuda else []) + _mode(ctx).bindings + _user_flags(ctx)
    inputs = headers + [ctx.file.python, ctx.file._pybind11]
    bindings = [_compile(ctx, source, "binding", [gxx] + _CPU + includes + flags, inputs) for source in ctx.files.srcs]
    runtime = [ctx.file.cuda.path + CUDA_RUNTIME] if ctx.file.cuda else []

    # The linker keeps the first copy of a shared inline function, so the instruction sets go from the baseline up.
    objects = depset(bindings + [f for files in objects.values() for f in files]).to_list()
    exports = ctx.actions.declare_file(ctx.label.name + ".map")
    ctx.actions.write(exports, "{ global: PyInit_*; emulator_*; local: *; };\n")
    ctx.actions.run(
        executable = gxx,
        arguments = ["-shared", "-o", ctx.outputs.out.path] + [f.path for f in objects] + runtime + [
            "-static-libstdc++",
            "-static-libgcc",
            "-Wl,--as-needed,--gc-sections,--version-script=" + exports.path,
            "-ldl",
            "-lrt",
            "-pthread",
        ] + (["-s"] if ctx.attr.strip and ctx.var["COMPILATION_MODE"] != "dbg" else []) + ctx.fragments.cpp.linkopts,
        inputs = objects + [exports, ctx.file._cc] + ctx.files.cuda,
        outputs = [ctx.outputs.out],
        mnemonic = "Link",
    )

_module = rule(
    _module_impl,
    fragments = ["cpp"],
    attrs = _TOOLS | _SOURCES | {
        "machine": attr.string(default = DEFAULT_MACHINE),
        "out": attr.output(),
        "python": attr.label(allow_single_file = True),
        "strip": attr.bool(default = True),
        "version": attr.string(),
        "_pybind11": root("@pybind11//:root"),
    },
    cfg = to_machine,
)

def native_extension(name):
    """Builds csrc/ into `name`311, `name`311_aarch64 and so on for each Python, and into `name`_emulated for tests.

    In any folder of csrc/, a file whose name ends in binding.cpp is compiled for each Python, cpu/*.cpp for each
    instruction set, any other .cpp once, and a .cu by nvcc. With no .cu file, the module has no CUDA in it,
    and there is no `name`_emulated.
    """
    bindings = native.glob(["csrc/**/*binding.cpp"])
    isa_srcs = native.glob(["csrc/**/cpu/**/*.cpp"], allow_empty = True)
    cuda_srcs = native.glob(["csrc/**/*.cu"], allow_empty = True)
    headers = native.glob(["csrc/**/*.h"], allow_empty = True)
    native_library(
        name = name + "_cpu",
        srcs = headers + native.glob(["csrc/**/*.cpp"], exclude = bindings + isa_srcs, allow_empty = True),
        isa_srcs = isa_srcs,
        include = "csrc",
        deps = [Label("//packages/native:csrc")],
    )
    runtimes = {"cuda": Label("//packages/native:cuda_runtime"), "cuda_emulated": Label("//tools/cuda_emulator")}
    for variant, runtime in runtimes.items() if cuda_srcs else []:
        native_library(
            name = "{}_{}".format(name, variant),
            srcs = headers + native.glob(["csrc/**/*.cuh"], allow_empty = True) + cuda_srcs,
            cuda = CUDA,
            emulated = variant != "cuda",
            include = "csrc",
            deps = [runtime],
        )
    for target, machine, version in builds(name):
        cuda = CUDA if MACHINES[machine].cuda and cuda_srcs else None
        _module(
            name = target,
            srcs = bindings,
            out = "_C.cpython-{}-{}-linux-gnu.so".format(version, machine),
            cuda = cuda,
            machine = machine,
            python = MACHINES[machine].pythons[version],
            version = version,
            deps = [name + "_cpu"] + ([name + "_cuda"] if cuda else []),
        )
    if not cuda_srcs:
        return
    _module(
        name = name + "_emulated",
        srcs = bindings,
        out = "tests/emulated/_emulated.so",
        cuda = CUDA,
        python = PYTHONS[DEFAULT_PYTHON],
        strip = False,
        version = DEFAULT_PYTHON,
        visibility = [Label("//tests:__pkg__")],
        deps = [name + "_cpu", name + "_cuda_emulated"],
    )
