"""Read a Hugging Face config without the settings that make transformers fetch code."""

from typing import Any

KINDS = ("CTC", "TDT", "RNNT")  # As in the names of transformers' auto classes.


def read_config(transformers: Any, name: str) -> Any:
    """Return the config of a CTC model or a transducer. Raise ValueError for any other, before anything is built.

    `trust_remote_code=False` does not cover kernels, which transformers downloads for an attention implementation, a
    quantisation method or an architecture that a config names.
    """
    settings, _ = transformers.PreTrainedConfig.get_config_dict(name)
    model_type = settings.get("model_type")
    if model_type not in transformers.CONFIG_MAPPING:
        raise ValueError(f"its config.json must name a model_type that transformers has, got {model_type!r}")
    config_class = transformers.CONFIG_MAPPING[model_type]
    if kind_of(transformers, config_class) is None:
        raise ValueError(f"it is a {model_type} model, which has no CTC head and is no transducer")
    return config_class.from_dict(_without_code(settings, config_class().to_dict()))


def kind_of(transformers: Any, config_class: type) -> str | None:
    """Return one of `KINDS`, or None. Early releases of transformers 5 lack the transducers."""
    return next(
        (kind for kind in KINDS if config_class in getattr(transformers, f"MODEL_FOR_{kind}_MAPPING", ())), None
    )


def _without_code(settings: Any, defaults: Any) -> Any:
    """Drop the choices of implementation at every depth. They change the speed, and not the result."""
    if isinstance(settings, list):
        return [_without_code(each, None) for each in settings]
    if not isinstance(settings, dict):
        return settings
    defaults = defaults if isinstance(defaults, dict) else {}
    if settings.get("quantization_config") is not None:
        raise ValueError("it is quantised, which needs kernels from the hub: use the model that it was made from")
    usual_type = defaults.get("model_type")
    if usual_type and settings.get("model_type", usual_type) != usual_type:
        raise ValueError(f"its config names a {settings['model_type']} model where a {usual_type} model belongs")
    kept = (key for key in settings if "_implementation" not in key)
    return {key: _without_code(settings[key], defaults.get(key)) for key in kept}
