"""The contract that every model keeps, as pytest tests. To check one of your own:

class TestMine(ModelContract):
    model = Mine()
"""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{part}" for part in ("changes", "lists", "scores")))

from ripplerec.testing.changes import ChangeContract  # noqa: E402
from ripplerec.testing.lists import ListContract  # noqa: E402
from ripplerec.testing.scores import ScoreContract  # noqa: E402


class ModelContract(ListContract, ScoreContract, ChangeContract):
    """Subclass this, under a name that starts with Test, and set `model`."""
