"""The models by name. Each is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any, TypeVar

from ripplerec.errors import InputError, suggestion
from ripplerec.models.model import Model

M = TypeVar("M", bound=type[Model])

DEFAULT = "blend"
MODELS: dict[str, str | type[Model]] = {
    "blend": "ripplerec.models.blend:Blend",
    "probs": "ripplerec.models.spreading:ProbS",
    "heats": "ripplerec.models.spreading:HeatS",
    "hybrids": "ripplerec.models.spreading:HybridS",
    "lightgcn": "ripplerec.models.lightgcn.model:LightGCN",
    "lgcnhs": "ripplerec.models.lgcnhs:LGCNHS",
    "ripplenet": "ripplerec.models.ripplenet.model:RippleNet",
    "nrh": "ripplerec.models.nrh:NRH",
    "ease": "ripplerec.models.ease:EASE",
    "popular": "ripplerec.models.popular:Popular",
}


def register(model: M) -> M:
    """Add a model of your own under its `name`, so that it can be asked for and loaded.

    Parameters
    ----------
    model
        A subclass of `Model`.

    Returns
    -------
    type
        The same class, so that this can decorate it.

    Examples
    --------
    >>> @rr.register
    ... class BestSellers(rr.Popular):
    ...     name = "best-sellers"
    >>> rr.fit("sales.csv", "best-sellers").model
    BestSellers()
    """
    MODELS[model.name] = model
    return model


def model_class(name: str) -> type[Model]:
    """A registered model. This is all that a saved model's manifest can ask for."""
    if (entry := MODELS.get(name.lower())) is None:
        raise InputError(f"There is no model {name!r}. {suggestion(name, MODELS)}")
    return resolve_name(entry) if isinstance(entry, str) else entry


def make_model(name: str, **settings: Any) -> Model:
    """The model that a user named: a registered name, or `package.module:Class`."""
    if ":" not in name:
        return as_model(model_class(name)(**settings))
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the model {name!r}: {error}. Is it on PYTHONPATH?"
        ) from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"{name!r} is not a subclass of ripplerec.Model.")
    return as_model(found(**settings))


def as_model(model: str | Model | type[Model]) -> Model:
    """A model that is ready to fit, from a name, a class or an instance."""
    if isinstance(model, str):
        return make_model(model)
    if isinstance(model, type) and issubclass(model, Model):
        model = model()
    if not isinstance(model, Model):
        raise InputError(f"{model!r} is not a model. Pass a name, or one such as rr.HybridS().")
    model.require_installed()
    return model
