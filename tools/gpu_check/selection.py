"""A pytest plugin that keeps the tests that use a GPU or, for a rehearsal, the same cases on the CPU."""

import re
from collections.abc import Generator

import pytest

from tensorwrench.ctc import backend


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--check-device", choices=["cuda", "cpu"], required=True)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None, object, object]:
    by_id = {item.nodeid: item for item in items}
    result = yield  # pytest applies -m here, to the markers of the GPU's tests.
    items[:] = [item for item in items if item.get_closest_marker("gpu")]
    if config.getoption("--check-device") == "cpu":
        # The `device` fixture calls the CPU "cpu", and the kernels' fixtures name its instruction set.
        twins = [
            re.sub(r"(?<=[\[-])cuda(?=[\]-])", name, item.nodeid) for item in items for name in ("cpu", backend("cpu"))
        ]
        on_gpu = {item.nodeid for item in items}
        items[:] = [by_id[twin] for twin in twins if twin in by_id and twin not in on_gpu]
    return result
