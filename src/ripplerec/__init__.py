"""Accurate, varied recommendations with reasons, from an interaction log.

The examples assume `import ripplerec as rr`, and run in the folder that `ripplerec demo -o shop`
writes.

Examples
--------
>>> shop = rr.fit(rr.read("sales.csv", items="products.csv"), "hybrids")
>>> shop.recommend("C001", k=3, where="price < 30", explain=True).height
3
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Names are imported on first use, so that a command pays only for what it runs. Editors and type
# checkers read the imports instead, and a test keeps the two lists in step.
if TYPE_CHECKING:
    from ripplerec.data.dataset import Dataset as Dataset
    from ripplerec.data.query import Query as Query
    from ripplerec.errors import InputError as InputError
    from ripplerec.errors import ModelFileError as ModelFileError
    from ripplerec.errors import RipplerecError as RipplerecError
    from ripplerec.errors import RipplerecWarning as RipplerecWarning
    from ripplerec.errors import StoreError as StoreError
    from ripplerec.errors import UnknownIdError as UnknownIdError
    from ripplerec.evaluation.compare import evaluate as evaluate
    from ripplerec.evaluation.protocol import split as split
    from ripplerec.evaluation.results import Evaluation as Evaluation
    from ripplerec.evaluation.splitfiles import read_split as read_split
    from ripplerec.evaluation.splitfiles import write_split as write_split
    from ripplerec.evaluation.tuning import Tuned as Tuned
    from ripplerec.evaluation.tuning import tune as tune
    from ripplerec.experiments.off_policy import Estimate as Estimate
    from ripplerec.experiments.off_policy import estimate as estimate
    from ripplerec.experiments.results import Results as Results
    from ripplerec.experiments.results import results as results
    from ripplerec.io.reading import read as read
    from ripplerec.io.writing import write as write
    from ripplerec.kernels.csr import CSRPattern as CSRPattern
    from ripplerec.models.blend import Blend as Blend
    from ripplerec.models.ease import EASE as EASE
    from ripplerec.models.lgcnhs import LGCNHS as LGCNHS
    from ripplerec.models.lightgcn.model import LightGCN as LightGCN
    from ripplerec.models.model import Model as Model
    from ripplerec.models.model import Run as Run
    from ripplerec.models.model import Span as Span
    from ripplerec.models.model import setting as setting
    from ripplerec.models.node2vec import Node2vecSide as Node2vecSide
    from ripplerec.models.nrh import NRH as NRH
    from ripplerec.models.popular import Popular as Popular
    from ripplerec.models.registry import register as register
    from ripplerec.models.ripplenet.model import RippleNet as RippleNet
    from ripplerec.models.scorer import Scorer as Scorer
    from ripplerec.models.spreading import HeatS as HeatS
    from ripplerec.models.spreading import HybridS as HybridS
    from ripplerec.models.spreading import ProbS as ProbS
    from ripplerec.recommender.cluster import recommend_on_ray as recommend_on_ray
    from ripplerec.recommender.fitting import fit as fit
    from ripplerec.recommender.loading import load as load
    from ripplerec.recommender.reasons import Explanation as Explanation
    from ripplerec.recommender.recommender import Recommender as Recommender
    from ripplerec.splitting.split import Split as Split
    from ripplerec.splitting.strategies import time_folds as time_folds
    from ripplerec.state.exporting import copy as copy
    from ripplerec.state.exporting import logged_events as logged_events
    from ripplerec.state.rollback import rollback as rollback
    from ripplerec.state.updates import Update as Update
else:
    _HOMES = {
        "Dataset": "data.dataset",
        "Query": "data.query",
        "InputError": "errors",
        "ModelFileError": "errors",
        "RipplerecError": "errors",
        "RipplerecWarning": "errors",
        "StoreError": "errors",
        "UnknownIdError": "errors",
        "evaluate": "evaluation.compare",
        "split": "evaluation.protocol",
        "Evaluation": "evaluation.results",
        "read_split": "evaluation.splitfiles",
        "write_split": "evaluation.splitfiles",
        "Tuned": "evaluation.tuning",
        "tune": "evaluation.tuning",
        "Estimate": "experiments.off_policy",
        "estimate": "experiments.off_policy",
        "Results": "experiments.results",
        "results": "experiments.results",
        "read": "io.reading",
        "write": "io.writing",
        "CSRPattern": "kernels.csr",
        "Blend": "models.blend",
        "EASE": "models.ease",
        "LGCNHS": "models.lgcnhs",
        "LightGCN": "models.lightgcn.model",
        "Model": "models.model",
        "Run": "models.model",
        "Span": "models.model",
        "setting": "models.model",
        "Node2vecSide": "models.node2vec",
        "NRH": "models.nrh",
        "Popular": "models.popular",
        "register": "models.registry",
        "RippleNet": "models.ripplenet.model",
        "Scorer": "models.scorer",
        "HeatS": "models.spreading",
        "HybridS": "models.spreading",
        "ProbS": "models.spreading",
        "recommend_on_ray": "recommender.cluster",
        "fit": "recommender.fitting",
        "load": "recommender.loading",
        "Explanation": "recommender.reasons",
        "Recommender": "recommender.recommender",
        "Split": "splitting.split",
        "time_folds": "splitting.strategies",
        "copy": "state.exporting",
        "logged_events": "state.exporting",
        "rollback": "state.rollback",
        "Update": "state.updates",
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'ripplerec' has no attribute {name!r}")
        return getattr(import_module(f"ripplerec.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
