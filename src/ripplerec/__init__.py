"""Accurate, varied recommendations with reasons, from an interaction log."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "read": "io.reading",
    "write": "io.writing",
    "Dataset": "data.dataset",
    "Query": "data.query",
    "fit": "recommender.fitting",
    "load": "recommender.fitting",
    "recommend_on_ray": "recommender.cluster",
    "rollback": "state.rollback",
    "copy": "state.folders",
    "logged_events": "state.folders",
    "Recommender": "recommender.recommender",
    "evaluate": "evaluation.compare",
    "tune": "evaluation.tuning",
    "split": "evaluation.protocol",
    "time_folds": "splitting.strategies",
    "read_split": "evaluation.splitfiles",
    "write_split": "evaluation.splitfiles",
    "Model": "models.model",
    "Run": "models.model",
    "Span": "models.model",
    "setting": "models.model",
    "register": "models.registry",
    "CSRPattern": "kernels.csr",
    "Scorer": "models.scorer",
    "Blend": "models.blend",
    "EASE": "models.ease",
    "HeatS": "models.spreading",
    "HybridS": "models.spreading",
    "LGCNHS": "models.lgcnhs",
    "LightGCN": "models.lightgcn.model",
    "NRH": "models.nrh",
    "Node2vecSide": "models.node2vec",
    "Popular": "models.popular",
    "ProbS": "models.spreading",
    "RippleNet": "models.ripplenet.model",
    "InputError": "errors",
    "UnknownIdError": "errors",
    "ModelFileError": "errors",
    "RipplerecError": "errors",
    "RipplerecWarning": "errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ripplerec' has no attribute {name!r}")
    return getattr(import_module(f"ripplerec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
