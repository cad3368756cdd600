"""Blend's settings, and its fit from start to end."""

import time
from typing import Literal

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST
from ripplerec.kernels.threads import each
from ripplerec.memory import require_memory
from ripplerec.models.blend.advisers import Adviser
from ripplerec.models.blend.config import FeatureConfig
from ripplerec.models.blend.examples import VALIDATION_SHARE, ExampleBuilder, ValidationSet
from ripplerec.models.blend.holdouts import Holdout, Plan, Way, repeat_share
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.ranker import MLPRanker
from ripplerec.models.blend.report import Report
from ripplerec.models.blend.scorer import BlendScorer, fixed_mix
from ripplerec.models.blend.training import train
from ripplerec.models.blend.training_set import TrainingSet
from ripplerec.models.model import Model, Run, Span, setting
from ripplerec.progress import track
from ripplerec.splitting.labelled import has_both_labels

# The most that the networks learn from, however large the log.
LISTS = 30_000
LABELLED_ROWS = 400_000
FEW_PAIRS = 600_000  # So few are quick to learn from, and leave more to chance.
# Below these, the fixed mix is safer: hidden likes among the candidates; rows of the rarer label.
ENOUGH_LIKES, ENOUGH_LABELS = 1000, 300
LARGE = 2_000_000  # events
BYTES_PER_EVENT = 150


class Blend(Model):
    """Many cheap signals, joined by a small network that learns from held-out events.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.fit(data, rr.Blend(epochs=2))
    Recommender(blend, 400 users, 241 items)
    """

    name = "blend"
    side_data = ("items", "users", "graph")

    holdout: Way = setting(
        "auto",
        "What to learn: to foresee the latest events (time), or to fill random gaps (random). "
        "auto follows the validation rows, or else takes time where most users come back.",
    )
    candidates: int = setting(
        150, "About how many items the networks rank for each user.",
        ge=10, le=2000, tune=Span(50, 400, log=True),
    )  # fmt: skip
    neighbors: int = setting(
        200, "Strongest neighbours kept for each item.",
        ge=1, le=5000, tune=Span(50, 1000, log=True),
    )  # fmt: skip
    hidden: int = setting(
        64, "Units in a network's first layer. The second has half as many.",
        ge=2, le=512, tune=Span(16, 128, log=True),
    )  # fmt: skip
    networks: int | None = setting(
        None, "How many networks are averaged. Unset: 2 on a large log, and 4 on a small one.",
        ge=1, le=16,
    )  # fmt: skip
    epochs: int = setting(6, "Passes over the held-out events.", ge=1, le=100, tune=Span(2, 16))
    adviser: Literal["lgcnhs", "nrh"] | None = setting(
        None, "A paper's model whose score is one more signal. It is fitted once for each holdout."
    )

    def fit(self, data: Dataset, run: Run) -> BlendScorer:
        require_memory(
            BYTES_PER_EVENT * len(data.events),
            f"Blend on {len(data.events):,} events",
            "Use the model hybrids, or fewer events.",
        )
        rng = np.random.default_rng(run.seed)
        config, plan = (
            FeatureConfig.of(data, self.neighbors, run.seed),
            Plan.of(data, self.holdout, rng),
        )
        pipeline, examples, report = self._prepare(data, config, plan, run, rng)
        sample = examples.sample_features()
        usual = np.median(sample, axis=1) if sample.size else np.zeros(len(sample), np.float32)

        n_liked = int(examples.liked.sum())
        enough = ENOUGH_LABELS if report.labelled else ENOUGH_LIKES
        if min(n_liked, len(examples.liked) - n_liked) >= enough:
            networks = self._learn(examples, report, run, rng)
        else:
            networks = (fixed_mix(pipeline),)
            if report.labelled:
                networks = (networks[0].around(usual, (n_liked + 1) / (len(examples.liked) + 2)),)
            run.notes.append(
                "There is too little data to learn from, so Blend uses a fixed mix of its signals."
            )
        scorer = BlendScorer(pipeline, networks, usual, self.candidates)

        run.held_out = report.evaluate(scorer.logits)
        run.notes += report.notes(scorer, sample)
        if config.repeats:
            run.notes.append(
                f"{repeat_share(data):.0%} of next purchases are repeats. "
                "Pass --repeats to rank them together with new items."
            )
        if 0 < plan.aim < 1:
            run.notes.append(
                "Most users come only once, so Blend aims to fill the gaps in their histories. "
                "For what they will take next, --set holdout=time."
            )
        return scorer

    def _prepare(
        self, data: Dataset, config: FeatureConfig, plan: Plan, run: Run, rng: np.random.Generator
    ) -> tuple[FeaturePipeline, TrainingSet, Report]:
        """The signals of the whole log, and the lessons and exams from its holdouts."""
        labelled, cuts = has_both_labels(data.events), plan.holdouts
        validation_users = rng.random(data.n_users) < VALIDATION_SHARE
        modes = [False, True] if config.repeats and not labelled else [False]
        examples: list[TrainingSet] = []
        validation_sets: list[ValidationSet] = []

        def gather(cut: Holdout | None) -> tuple[Dataset, FeaturePipeline]:
            known = data.with_events(data.events.take(cut.known)) if cut else data
            advice = [Adviser.of(self.adviser, known, run)] if self.adviser else []
            found = config.pipeline(known, cut.by_time if cut else plan.aim, advice)
            advance(1)
            return known, found

        def build_examples(cut: Holdout, known: Dataset, pipeline: FeaturePipeline) -> None:
            hidden = data.events.take(cut.hidden & (data.events.user != GUEST))
            builder = ExampleBuilder(
                known, hidden, pipeline, validation_users, self.candidates, rng
            )
            for repeats in modes:
                parts, validation_set = (
                    builder.on_labels(LABELLED_ROWS // len(cuts))
                    if labelled
                    else builder.on_lists(LISTS // len(cuts) // len(modes), repeats)
                )
                examples.extend(parts)
                if cut.by_time == plan.by_time:
                    validation_sets.append(validation_set)
            advance(1)

        with track("Computing signals", 2 * len(cuts) + 1) as advance:
            # Side by side is quicker, but a large log has room for only one holdout at a time,
            # and an adviser trains with torch's one global seed.
            spread = each if len(data.events) < LARGE and not self.adviser else map
            gathered = iter(spread(gather, [*cuts, None]))
            for cut in cuts:
                build_examples(cut, *next(gathered))
            [(_, pipeline)] = gathered  # Running it out frees the holdouts' signals.
        return (
            pipeline,
            TrainingSet.stack(examples),
            Report(validation_sets, labelled, plan.by_time),
        )

    def _learn(
        self, examples: TrainingSet, report: Report, run: Run, rng: np.random.Generator
    ) -> tuple[MLPRanker, ...]:
        """Networks that differ in their seed. The first one's progress is the run's curve."""
        count = self.networks or (4 if len(examples.liked) < FEW_PAIRS else 2)
        start = time.perf_counter()
        streams = rng.spawn(count)

        def learn(number: int) -> MLPRanker:
            epochs = train(examples, report.labelled, self.hidden, self.epochs, streams[number])
            for step, loss, network in epochs:
                advance(1)
                if number == 0 and (score := report.evaluate(network)) is not None:
                    took = time.perf_counter() - start
                    run.curve.append({"step": step, "seconds": took, "loss": loss, "score": score})
            return network

        with track("Learning to blend", count * self.epochs) as advance:
            return tuple(each(learn, range(count)))
