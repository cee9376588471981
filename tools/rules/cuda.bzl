"""Where the pinned CUDA toolkit keeps its files, and how nvcc is called."""

visibility("//tools/...")

CUDA = Label("@cuda//:root")

# Within it.
CUDA_INCLUDE = "/targets/x86_64-linux/include"
CUDA_RUNTIME = "/targets/x86_64-linux/lib/libcudart_static.a"

ArchitecturesInfo = provider("The compute capabilities that get machine code.", fields = ["values"])

def _architectures_impl(ctx):
    for value in ctx.build_setting_value:
        if not value.isdigit() or int(value) < 75:
            fail("CUDA architecture {} is not supported; give numbers from 75 up, such as 75,80,90".format(value))
    return ArchitecturesInfo(values = sorted([int(value) for value in ctx.build_setting_value]))

cuda_architectures = rule(_architectures_impl, build_setting = config.string_list(flag = True))

def _code_flags(architectures):
    # The kernels use no instruction newer than sm_80's, so one pass of the front end serves all later cards.
    codes = {}
    for value in architectures:
        codes.setdefault(min(value, 80), []).append("sm_{}".format(value))
    codes[max(codes)].append("compute_{}".format(max(codes)))
    return ["-gencode=arch=compute_{},code=[{}]".format(ptx, ",".join(names)) for ptx, names in codes.items()]

def nvcc_command(toolkit, gxx, host_flags, architectures, source):
    """Returns the command that compiles `source` to machine code for each architecture, and to PTX for later ones."""
    return [
        toolkit + "/bin/nvcc",
        "--target-directory=x86_64-linux",
        "-ccbin=" + gxx,
        "-std=c++17",
        "--expt-relaxed-constexpr",
        "-Werror=all-warnings",
        "-Xcompiler=" + ",".join(host_flags),
        "-Xfatbin=-compress-all",
        # nvcc otherwise hashes the source's absolute path into symbol names, and wheels differ between checkouts.
        "-Xcudafe=--orig_src_path_name=" + source.path,
        "-Xcicc=--orig_src_path_name," + source.path,
    ] + _code_flags(architectures[ArchitecturesInfo].values)
