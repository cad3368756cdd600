"""How what an earlier format stored is read today."""

from typing import Any

# Format 1 named each class and field as the code of 0.1.0 did.
FORMAT_1_TAGS = {
    "Adviser": "signal.adviser",
    "Blend": "model.blend",
    "BlendScorer": "scorer.blend",
    "Content": "content",
    "Dataset": "dataset",
    "Design": "ripple.design",
    "EASE": "model.ease",
    "EASEScorer": "scorer.ease",
    "Emphasis": "blend.weighting",
    "Events": "events",
    "Evidence": "blend.pipeline",
    "FactorScorer": "scorer.factors",
    "Factors": "factors",
    "Features": "features",
    "Fit": "fit",
    "Graph": "graph",
    "Habits": "signal.user_features",
    "HeatS": "model.heats",
    "HybridS": "model.hybrids",
    "ItemFacts": "signal.item_features",
    "ItemLinks": "signal.item_knn",
    "LGCNHS": "model.lgcnhs",
    "LGCNHSScorer": "scorer.lgcnhs",
    "Ledger": "interactions",
    "LightGCN": "model.lightgcn",
    "Lookalikes": "signal.demographic_lift",
    "NRH": "model.nrh",
    "NeighborScorer": "scorer.neighbors",
    "Network": "blend.ranker",
    "NumberEncoder": "features.number",
    "Peers": "signal.user_knn",
    "Popular": "model.popular",
    "PopularScorer": "scorer.popular",
    "Portrait": "signal.profile",
    "ProbS": "model.probs",
    "ReadOptions": "read_options",
    "Repeats": "signal.repeats",
    "RippleNet": "model.ripplenet",
    "RippleScorer": "scorer.ripple",
    "Rows": "csr.pattern",
    "Run": "run",
    "Snapshot": "snapshot",
    "Sparse": "csr.matrix",
    "StaticPortraits": "ripple.portraits",
    "Tastes": "signal.svd",
    "TokenEncoder": "features.token",
    "Triples": "triples",
    "Vocabulary": "vocabulary",
}
# None drops a field that is now derived from the others.
FORMAT_1_FIELDS: dict[str, dict[str, str | None]] = {
    "BlendScorer": {"evidence": "pipeline"},
    "Events": {"stance": "feedback"},
    "Evidence": {"emphasis": "weighting"},
    "Fit": {"lookalikes": "similar_items", "graph": None},
    "Snapshot": {"ledger": "interactions"},
}


def manifest_from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """At position 0, every forgotten user is erased once more: 0.1.0 left some attributes."""
    generations = [entry | {"lineage": entry["number"]} for entry in content["generations"]]
    return content | {"position": 0, "generations": generations}


def object_from_format_1(node: dict[str, Any]) -> dict[str, Any]:
    """A stored object, under today's tag and stored names. A user's own class keeps its name."""
    name = node["class"]
    renamed = FORMAT_1_FIELDS.get(name, {})
    fields = {renamed.get(field, field): value for field, value in node["fields"].items()}
    fields.pop(None, None)
    return {"tag": FORMAT_1_TAGS.get(name, name), "fields": fields}
