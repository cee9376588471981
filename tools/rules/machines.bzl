"""The machines that native wheels are built for."""

visibility("//tools/...")

# `instruction_sets` drives both the build and the choice at run time. It goes from the best to the baseline, and lists
# the features that each needs, by the names that gcc's -m flags and __builtin_cpu_supports share.
MACHINES = {
    "x86_64": struct(
        cuda = True,
        instruction_sets = {
            "avx512": ["avx512f", "avx512cd", "avx512dq", "avx512bw", "avx512vl", "avx2", "fma", "f16c"],
            "avx2": ["avx2", "fma", "f16c"],
            "portable": [],
        },
    ),
}
DEFAULT_MACHINE = "x86_64"

def instruction_sets_flag(machine):
    """Returns the flag that hands a machine's table to csrc/common/context.h."""
    rows = []
    for index, (name, features) in enumerate(machine.instruction_sets.items()):
        supported = " && ".join(['__builtin_cpu_supports("{}")'.format(feature) for feature in features])
        rows.append("X({}, {}, {}, __VA_ARGS__)".format(name, index + 1, supported or "true"))
    return "-DTW_INSTRUCTION_SETS(X,...)=" + " ".join(rows)
