import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

pytest.register_assert_rewrite("helpers")
os.environ["MPLBACKEND"] = "Agg"
# A shell's background job ignores Ctrl-C, which several tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As on the command line. By default a tenth of the time goes on searching the compilers' objects for cycles.
gc.set_threshold(200_000)

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def shared():
    """The reference data, which belong to their authors and live beside the checkout."""
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the reference data are not in ../shared")
    return SHARED
