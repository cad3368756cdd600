import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.browser import browser  # noqa: F401 (a fixture)
from tests.stores import (  # noqa: F401 (fixtures)
    machine,
    model_database,
    new_folder,
    new_place,
    new_url,
    postgres_server,
)

# Test processes share the cores, where torch's threads would spin waiting for each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. They may not be passed on, so it can be absent."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("RIPPLEREC_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set RIPPLEREC_DATA")
    return folder
