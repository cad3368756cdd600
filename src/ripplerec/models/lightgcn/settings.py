"""The settings that LightGCN and LGCNHS share."""

from typing import Any, Literal

from ripplerec.models.model import Model, Span, setting

PAPER = {
    "first_layer": "features",
    "dimensions": 64,
    "layers": 3,
    "loss": "bpr",
    "l2": 1e-6,
    "batch_size": 1024,
    "learning_rate": 1e-3,
    "length_power": 1.0,
    "patience": 5,
}
SIZE = {"dimensions": 64, "layers": 3}
USUAL = {
    "softmax": SIZE | {"batch_size": 65_536, "learning_rate": 0.1, "length_power": 0.5},
    "bpr": SIZE | {"batch_size": 16_384, "learning_rate": 0.02, "length_power": 1.0},
}


class LightGCNSettings(Model):
    side_data = ("items", "users")
    needs_torch = True

    first_layer: Literal["features", "ids", "both"] = setting(
        "both",
        "What the first layer is made from. Users or items without attributes always use ids.",
    )
    dimensions: int | None = setting(
        None,
        "Numbers in each vector. Unset: 64, or 96 for LightGCN on a large catalogue.",
        ge=1,
        le=2048,
        tune=(32, 64, 128),
    )
    layers: int | None = setting(
        None,
        "K: rounds of propagation. Unset: 3, or 4 for LightGCN on a large catalogue.",
        ge=1,
        le=16,
        tune=(1, 2, 3, 4),
    )
    loss: Literal["softmax", "bpr"] = setting(
        "softmax", "A sampled softmax over cosines, or the paper's BPR."
    )
    temperature: float | None = setting(
        None,
        "The softmax's temperature. Unset: lower where users have less of the catalogue.",
        ge=0.02,
        le=100,
        tune=Span(0.05, 0.5, log=True),
    )
    l2: float = setting(5e-4, "ε: BPR's penalty on the first layer.", ge=0, le=1000)
    learning_rate: float | None = setting(
        None,
        "Adam's step size. Unset: 0.1 for softmax, 0.02 for BPR.",
        gt=0,
        le=1e30,
        tune=Span(0.01, 0.3, log=True),
    )
    batch_size: int | None = setting(
        None,
        "Users in a softmax step, or likes in a BPR step. Unset: 65,536 and 16,384.",
        ge=1,
        le=2**24,
    )
    steps: int | None = setting(
        None,
        "The most steps. Unset: 300 epochs, or fewer on a large log.",
        ge=1,
        le=10_000_000,
    )
    patience: int | None = setting(
        2,
        "Checks without a gain on held-out events before training stops. None: hold nothing out.",
        ge=1,
        le=1000,
    )
    max_edges: int = setting(
        4_000_000, "A step on a log with more likes uses a sample of them.", ge=100_000
    )
    length_power: float | None = setting(
        None,
        "Each item vector's length is raised to this power; lower favours rarer items. "
        "Unset: chosen on held-out events.",
        ge=0,
        le=2,
    )

    def given_or_usual(self, name: str) -> Any:
        """A setting, or if it is unset, its usual value for the loss."""
        return USUAL[self.loss][name] if (given := getattr(self, name)) is None else given

    @property
    def width(self) -> int:
        return self.given_or_usual("dimensions")

    @property
    def depth(self) -> int:
        return self.given_or_usual("layers")
