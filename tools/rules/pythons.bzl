"""The interpreters that native wheels are built for. Tools and tests run on the first."""

PYTHONS = {
    "311": Label("@py311//:root"),
    "312": Label("@py312//:root"),
    "313": Label("@py313//:root"),
    "314": Label("@py314//:root"),
}
DEFAULT_PYTHON = "311"

def root(label):
    """An attribute that holds one of third_party's source directories."""
    return attr.label(default = label, allow_single_file = True)
