"""The machines that native wheels are built for."""

load(":pythons.bzl", "PYTHONS")

visibility("//tools/...")

# `instruction_sets` drives both the build and the choice at run time. It goes from the best to the baseline, and lists
# the features that each needs, by the names that gcc's -m flags and __builtin_cpu_supports share.
MACHINES = {
    "x86_64": struct(
        compiler = Label("@cc//:root"),
        cuda = True,
        flags = [],
        instruction_sets = {
            "avx512": ["avx512f", "avx512cd", "avx512dq", "avx512bw", "avx512vl", "avx2", "fma", "f16c"],
            "avx2": ["avx2", "fma", "f16c"],
            "portable": [],
        },
        pythons = PYTHONS,
    ),
    "aarch64": struct(
        compiler = Label("@cc-cross//:root"),
        cuda = False,
        flags = ["-Wno-psabi"],  # Notes on how old compilers passed vectors.
        instruction_sets = {"neon": []},  # Every 64-bit Arm CPU has it.
        pythons = {version: Label("@py{}-aarch64//:root".format(version)) for version in PYTHONS},
    ),
}
DEFAULT_MACHINE = "x86_64"

MachineInfo = provider("The machine that a target is built for.", fields = ["name"])

def _machine_impl(ctx):
    return MachineInfo(name = ctx.build_setting_value)

_machine = rule(_machine_impl, build_setting = config.string())

def machine_targets():
    """Declares `:machine`, a setting that each compiled module gives its dependencies, and `:compiler` to match."""
    _machine(name = "machine", build_setting_default = DEFAULT_MACHINE, visibility = ["//visibility:public"])
    for name in MACHINES:
        native.config_setting(name = name, flag_values = {":machine": name})
    compilers = {":" + name: machine.compiler for name, machine in MACHINES.items()}
    native.alias(name = "compiler", actual = select(compilers), visibility = ["//visibility:public"])

_SETTING = str(Label(":machine"))

def _to_machine_impl(_settings, attr):
    return {_SETTING: attr.machine}

to_machine = transition(implementation = _to_machine_impl, inputs = [], outputs = [_SETTING])

def builds(name):
    """Returns the target, machine and Python version of each build of `name`. Tests use the first."""
    return [
        (name + version + ("" if machine == DEFAULT_MACHINE else "_" + machine), machine, version)
        for machine in MACHINES
        for version in PYTHONS
    ]

def instruction_sets_flag(machine):
    """Returns the flag that hands a machine's table to csrc/common/context.h."""
    rows = []
    for index, (name, features) in enumerate(machine.instruction_sets.items()):
        supported = " && ".join(['__builtin_cpu_supports("{}")'.format(feature) for feature in features])
        rows.append("X({}, {}, {}, __VA_ARGS__)".format(name, index + 1, supported or "true"))
    return "-DTW_INSTRUCTION_SETS(X,...)=" + " ".join(rows)
