"""The models that serve when none is named. The commands' help reads these, so nothing is imported here."""

DEFAULT_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
DEFAULT_ALIGNMENT_MODEL = "nvidia/parakeet-ctc-0.6b"
