"""C++ and CUDA, compiled by the pinned toolchains into pybind11 modules."""

load(":cuda.bzl", "CUDA_INCLUDE", "CUDA_RUNTIME", "nvcc_command")
load(":pythons.bzl", "DEFAULT_PYTHON", "PYTHONS", "root")

visibility("//tools/...")

_NativeInfo = provider(fields = ["headers", "includes", "objects"])

_GXX = "/bin/x86_64-conda-linux-gnu-g++"
_COMMON = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fno-strict-aliasing", "-pthread"]

# Without contraction, a loop's vector body and its scalar tail round alike.
_CPU = _COMMON + ["-O3", "-ffp-contract=off", "-fno-math-errno", "-Wall", "-Wextra", "-Werror"]
_ISAS = {"portable": [], "avx2": ["-mavx2", "-mfma", "-mf16c"]}

# tools/cuda_emulator/memory.cpp defines the hooks that this instrumentation calls.
_EMULATED = _COMMON + [
    "-xc++",
    "-O1",
    "-g1",
    "-includeintrinsics.h",
    "-fsanitize=thread,alignment,bounds,signed-integer-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
]

_TOOLS = {
    "_architectures": attr.label(default = ":cuda_architectures"),
    "_cc": root("@cc//:root"),
    "_cuda": root("@cuda//:root"),
}

def _compile(ctx, source, variant, command, inputs):
    out = ctx.actions.declare_file("_objects/{}/{}/{}.o".format(ctx.label.name, variant, source.short_path.replace("../", "")))
    ctx.actions.run(
        executable = command[0],
        arguments = command[1:] + ["-c", source.path, "-o", out.path],
        inputs = depset([source, ctx.file._cc] + inputs),
        outputs = [out],
        env = {"PATH": "/usr/bin:/bin"},
        mnemonic = "Compile",
        progress_message = "Compiling {} ({})".format(source.short_path, variant),
    )
    return out

def _nvcc(ctx, source):
    return nvcc_command(ctx.file._cuda.path, ctx.file._cc.path + _GXX, _COMMON[1:], ctx.attr._architectures, source)

def _gather(ctx):
    """The headers and include folders of this target and its dependencies, and the dependencies' objects."""
    deps = [dep[_NativeInfo] for dep in ctx.attr.deps]
    here = "/".join([part for part in [ctx.label.workspace_root, ctx.label.package, ctx.attr.include] if part])
    headers = [f for f in ctx.files.srcs if f.extension in ("h", "cuh")] + [f for dep in deps for f in dep.headers]
    includes = ["-I" + here] + [flag for dep in deps for flag in dep.includes]
    return headers, includes, [f for dep in deps for f in dep.objects]

def _library_impl(ctx):
    headers, includes, inherited = _gather(ctx)
    gxx = [ctx.file._cc.path + _GXX, "-isystem", ctx.file._cuda.path + CUDA_INCLUDE] + includes
    inputs = headers + [ctx.file._cuda]
    objects = []
    for source in ctx.files.srcs:
        if source.extension == "cpp":
            objects.append(_compile(ctx, source, "host", gxx + _CPU + ctx.attr.copts, inputs))
        elif source.extension == "cu" and ctx.attr.emulated:
            objects.append(_compile(ctx, source, "emulated", gxx + _EMULATED, inputs))
        elif source.extension == "cu":
            objects.append(_compile(ctx, source, "cuda", _nvcc(ctx, source) + includes, inputs))
    for isa, flags in _ISAS.items():
        for source in ctx.files.isa_srcs:
            objects.append(_compile(ctx, source, isa, gxx + _CPU + flags + ["-DTW_ISA=" + isa], inputs))
    return [
        DefaultInfo(files = depset(objects)),
        _NativeInfo(headers = headers, includes = includes, objects = inherited + objects),
    ]

_SOURCES = {
    "deps": attr.label_list(providers = [_NativeInfo]),
    "include": attr.string(doc = "The folder that #include paths start from, within this package."),
    "srcs": attr.label_list(allow_files = [".cpp", ".cu", ".cuh", ".h"]),
}

native_library = rule(
    _library_impl,
    attrs = _TOOLS | _SOURCES | {
        "copts": attr.string_list(),
        "emulated": attr.bool(doc = "Compile the .cu files for the host, against tools/cuda_emulator."),
        "isa_srcs": attr.label_list(allow_files = [".cpp"], doc = "Compiled once for each instruction set."),
    },
)

def _module_impl(ctx):
    headers, includes, objects = _gather(ctx)
    gxx = ctx.file._cc.path + _GXX
    flags = [
        "-isystem{}/include/python3.{}".format(ctx.file.python.path, ctx.attr.version[1:]),
        "-isystem{}/pybind11/include".format(ctx.file._pybind11.path),
        "-DTW_MODULE=" + ctx.outputs.out.basename.partition(".")[0],
        "-O2",
    ]
    inputs = headers + [ctx.file.python, ctx.file._pybind11]
    binding = _compile(ctx, ctx.files.srcs[0], "binding", [gxx] + _CPU + includes + flags, inputs)

    # The linker keeps the first copy of a shared inline function, and that must not be an AVX2 one.
    objects = [binding] + sorted(depset(objects).to_list(), key = lambda f: "/avx2/" in f.path)
    exports = ctx.actions.declare_file(ctx.label.name + ".map")
    ctx.actions.write(exports, "{ global: PyInit_*; emulator_*; local: *; };\n")
    ctx.actions.run(
        executable = gxx,
        arguments = ["-shared", "-o", ctx.outputs.out.path] + [f.path for f in objects] + [
            ctx.file._cuda.path + CUDA_RUNTIME,
            "-static-libstdc++",
            "-static-libgcc",
            "-Wl,--as-needed,--gc-sections,--version-script=" + exports.path,
            "-ldl",
            "-lrt",
            "-pthread",
        ] + (["-s"] if ctx.attr.strip else []),
        inputs = objects + [exports, ctx.file._cc, ctx.file._cuda],
        outputs = [ctx.outputs.out],
        mnemonic = "Link",
    )

_module = rule(
    _module_impl,
    attrs = _TOOLS | _SOURCES | {
        "out": attr.output(),
        "python": attr.label(allow_single_file = True),
        "strip": attr.bool(default = True),
        "version": attr.string(),
        "_pybind11": root("@pybind11//:root"),
    },
)

def native_extension(name):
    """Builds csrc/ into `name`311, `name`312 and `name`313, and into `name`_emulated for tests.

    csrc/binding.cpp is compiled for each Python, csrc/cpu/*.cpp for each instruction set, and csrc/cuda/*.cu by nvcc.
    """
    headers = native.glob(["csrc/**/*.h", "csrc/**/*.cuh"], allow_empty = True)
    common = Label("//packages/core:csrc")
    native_library(
        name = name + "_cpu",
        srcs = [h for h in headers if not h.endswith(".cuh")] +
               native.glob(["csrc/*.cpp"], exclude = ["csrc/binding.cpp"], allow_empty = True),
        isa_srcs = native.glob(["csrc/cpu/*.cpp"], allow_empty = True),
        include = "csrc",
        deps = [common],
    )
    runtimes = {"cuda": Label("//packages/core:cuda_runtime"), "cuda_emulated": Label("//tools/cuda_emulator")}
    for variant, runtime in runtimes.items():
        native_library(
            name = "{}_{}".format(name, variant),
            srcs = headers + native.glob(["csrc/cuda/*.cu"], allow_empty = True),
            emulated = variant != "cuda",
            include = "csrc",
            deps = [runtime],
        )
    for version, python in PYTHONS.items():
        _module(
            name = name + version,
            srcs = ["csrc/binding.cpp"],
            out = "_C.cpython-{}-x86_64-linux-gnu.so".format(version),
            python = python,
            version = version,
            deps = [name + "_cpu", name + "_cuda"],
        )
    _module(
        name = name + "_emulated",
        srcs = ["csrc/binding.cpp"],
        out = "tests/emulated/_emulated.so",
        python = PYTHONS[DEFAULT_PYTHON],
        strip = False,
        version = DEFAULT_PYTHON,
        deps = [name + "_cpu", name + "_cuda_emulated"],
    )
