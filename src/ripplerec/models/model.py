"""A model is its settings, declared once, and a `fit`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from inspect import Parameter, Signature, cleandoc
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ripplerec.errors import InputError, require_extra, suggestion
from ripplerec.saved import is_built_in, save_subclass, saved

if TYPE_CHECKING:
    from ripplerec.data.dataset import Dataset
    from ripplerec.models.scorer import Scorer
    from ripplerec.notebook import Html


class Span(NamedTuple):
    """The range that `tune` searches for a number.

    Attributes
    ----------
    low, high
        Its ends, both included.
    log
        Search on a logarithmic scale, as for a learning rate.

    Examples
    --------
    >>> rr.Span(1, 365, log=True)
    Span(low=1, high=365, log=True)
    """

    low: float
    high: float
    log: bool = False


def setting(
    default: Any,
    about: str,
    *,
    tune: Span | Sequence[Any] | None = None,
    gt: float | None = None,
    ge: float | None = None,
    lt: float | None = None,
    le: float | None = None,
) -> Any:
    """Declare a model's setting once, for Python, the command line and the tuner.

    Parameters
    ----------
    default
        Its value when none is given.
    about
        One sentence of help.
    tune
        A `Span` or the choices that `tune` searches. By default it is not tuned.
    gt, ge, lt, le
        Bounds: greater than, at least, less than and at most.

    Returns
    -------
    Any
        A Pydantic field, to assign to an annotated name in the model's class.

    Examples
    --------
    >>> class Shorter(rr.Popular):
    ...     days: float = rr.setting(14.0, "The half-life.", gt=0, tune=rr.Span(1, 365))
    >>> Shorter(days=7).days
    7.0
    """
    ranges: dict[str, Any] = {}
    if tune is not None:
        ranges = {"span": list(tune)} if isinstance(tune, Span) else {"choices": list(tune)}
    return Field(default, description=about, json_schema_extra=ranges, gt=gt, ge=ge, lt=lt, le=le)


@saved("run")
@dataclass
class Run:
    """One fit's seed and device, and what the model reports about it.

    Attributes
    ----------
    seed
        The seed of every random choice.
    device
        Where torch trains.
    notes
        Sentences that the commands `fit` and `info` print.
    chosen
        The settings that were chosen on held-out events.
    held_out
        The model's own score on held-out events. Higher is better.
    curve
        The step, seconds, loss and score at each check during training.
    task
        What `held_out` scores, for a model that has several tasks. Only scores of one task compare.

    Examples
    --------
    >>> run = rr.fit("sales.csv", "hybrids", seed=7).run
    >>> run.seed, list(run.chosen)
    (7, ['mix'])
    """

    seed: int = 0
    device: str = "auto"
    notes: list[str] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)
    held_out: float | None = None
    curve: list[dict[str, float]] = field(default_factory=list)
    task: str | None = None


class Settings(BaseModel):
    """Frozen, checked settings. `preset=NAME` starts from one of the class's `presets`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    if TYPE_CHECKING:  # Type checkers build each model's signature from its fields.
        preset: InitVar[str | None] = Field(default=None, kw_only=False)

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

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Show the declared settings in `help` and in a notebook's tooltips."""
        super().__pydantic_init_subclass__(**options)
        cls.__signature__ = _signature(cls)
        if cls.__doc__:
            text, heading, examples = cleandoc(cls.__doc__).partition("\n\nExamples\n")
            cls.__doc__ = text + _parameters_section(cls) + heading + examples

    @classmethod
    def summary(cls) -> str:
        """The first line of the docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    def _repr_html_(self) -> str:
        from ripplerec import notebook

        return notebook.card(type(self).__name__, self.summary(), settings_table(self, {}))


def settings_table(settings: Settings, chosen: Mapping[str, Any]) -> "Html":
    """The settings for a notebook, with those `chosen` by a fit. All but defaults are in bold."""
    from ripplerec import notebook

    rows = []
    for name, declared in type(settings).model_fields.items():
        value = chosen.get(name, getattr(settings, name))
        text = f"{value:.4g}" if isinstance(value, float) else repr(value)
        shown = text if value == declared.default else notebook.strong(text)
        rows.append((name, shown, declared.description or ""))
    return notebook.table(["Setting", "Value", "Meaning"], rows, labels=3)


def _signature(cls: type[Settings]) -> Signature:
    """Pydantic would make this only with the first instance, since its build is deferred."""
    preset = Parameter(
        "preset", Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=str | None
    )
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=each.default, annotation=each.annotation)
        for name, each in cls.model_fields.items()
        if name != "preset"
    ]
    return Signature([preset, *keywords])


def _parameters_section(cls: type[Settings]) -> str:
    about = {name: each.description or "" for name, each in cls.model_fields.items()}
    if cls.presets:
        about = {"preset": f"Published settings to start from: {', '.join(cls.presets)}."} | about
    entries = "".join(f"\n{name}\n    {text}" for name, text in about.items())
    return entries and f"\n\nParameters\n----------{entries}"


class Model(Settings):
    """The base of every model. A subclass has a `name`, settings and a `fit`.

    Examples
    --------
    >>> class Gentle(rr.Model):
    ...     name = "gentle"
    ...     l2: float = rr.setting(1000.0, "The ridge penalty.", gt=0)
    ...
    ...     def fit(self, data, run):
    ...         return rr.EASE(l2=self.l2).fit(data, run)
    >>> rr.fit("sales.csv", Gentle(l2=500))
    Recommender(gentle, 400 users, 241 items)
    """

    # Which of "items", "users" and "graph" it learns from. `fit` tells the user what goes unused.
    side_data: ClassVar[tuple[str, ...]] = ()
    needs_torch: ClassVar[bool] = False

    @classmethod
    def require_installed(cls) -> None:
        """Stop with the install command if fitting this model needs an extra that is missing."""
        if cls.needs_torch:
            require_extra("torch", "torch", purpose=f"Fitting {cls.name}")

    @abstractmethod
    def fit(self, data: "Dataset", run: Run) -> "Scorer":
        """Learn from a dataset. Users call `rr.fit`, which calls this.

        Parameters
        ----------
        data
            Its `events` are to learn from. Its `valid` may only choose settings and when to stop.
        run
            Has the seed and the device, and takes the model's notes.

        Returns
        -------
        Scorer
            What was learned.
        """
