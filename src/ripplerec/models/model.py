"""A model is its settings, declared once, and a `fit`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ripplerec.errors import InputError, require_extra, suggestion
from ripplerec.saved import is_built_in, save_subclass, saved

if TYPE_CHECKING:
    from ripplerec.data.dataset import Dataset
    from ripplerec.models.scorer import Scorer


class Span(NamedTuple):
    """The range that the tuner searches for a number."""

    low: float
    high: float
    log: bool = False


def setting(
    default: Any, about: str, *, tune: Span | Sequence[Any] | None = None, **bounds: Any
) -> Any:
    """Declare a setting: its default, its help, Pydantic bounds, and a span or choices to tune."""
    ranges: dict[str, Any] = {}
    if tune is not None:
        ranges = {"span": list(tune)} if isinstance(tune, Span) else {"choices": list(tune)}
    return Field(default, description=about, json_schema_extra=ranges, **bounds)


@saved("run")
@dataclass
class Run:
    """One fit: what it was given, and what it has to tell."""

    seed: int = 0
    device: str = "auto"
    notes: list[str] = field(default_factory=list)  # sentences that `fit` and `info` print
    chosen: dict[str, Any] = field(default_factory=dict)  # settings chosen on held-out events
    held_out: float | None = None  # the model's own score there; higher is better
    curve: list[dict[str, float]] = field(default_factory=list)  # step, seconds, loss, score


class Settings(BaseModel):
    """Frozen, checked settings. `preset=NAME` starts from one of the class's `presets`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    def __init__(self, preset: str | None = None, **settings: Any) -> None:
        name = getattr(self, "name", type(self).__name__)
        if preset is not None:
            if preset not in self.presets:
                raise InputError(
                    f"{name} has no preset {preset!r}. {suggestion(str(preset), self.presets)}"
                )
            settings = self.presets[preset] | settings
        known = type(self).model_fields
        for key in settings.keys() - known.keys():
            raise InputError(f"{name} has no setting {key!r}. {suggestion(key, known)}")
        try:
            super().__init__(**settings)
        except ValidationError as error:
            first = error.errors()[0]
            given = f" {first['loc'][0]}={first['input']!r}" if first["loc"] else "s"
            raise InputError(f"Bad {name} setting{given}: {first['msg']}.") from None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The names of models and their settings are public, so they serve as stored names.
        is_named = is_built_in(cls) and "name" in vars(cls)
        save_subclass(cls, f"model.{cls.name}" if is_named else None, {})


class Model(Settings):
    """Subclass this with a `name`, settings and `fit` to add a model."""

    # Which of "items", "users" and "graph" it learns from. `fit` tells the user what goes unused.
    side_data: ClassVar[tuple[str, ...]] = ()
    needs_torch: ClassVar[bool] = False

    @classmethod
    def require_installed(cls) -> None:
        """Stop with the install command if fitting this model needs an extra that is missing."""
        if cls.needs_torch:
            require_extra("torch", "torch", purpose=f"Fitting {cls.name}")

    @classmethod
    def summary(cls) -> str:
        """The first line of the docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @abstractmethod
    def fit(self, data: "Dataset", run: Run) -> "Scorer":
        """Learn from `data.events`. `data.valid` may only choose settings and when to stop."""
