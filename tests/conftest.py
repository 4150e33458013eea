import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of reference tables, which is not part of the repository."""
    place = os.environ.get("PRIORREG_DATA")
    if not place or not Path(place).is_dir():
        pytest.skip("PRIORREG_DATA does not name the reference data folder")
    return Path(place)
