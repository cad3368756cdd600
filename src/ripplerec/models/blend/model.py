"""Blend's settings, and its fit from start to end."""

import time
from dataclasses import replace
from itertools import chain
from typing import Literal

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array
from ripplerec.kernels.threads import each
from ripplerec.memory import require_memory
from ripplerec.models.blend.advisers import Adviser
from ripplerec.models.blend.cases import VALIDATION_SHARE
from ripplerec.models.blend.config import FeatureConfig
from ripplerec.models.blend.effort import EFFORTS, EffortSetting, within_effort
from ripplerec.models.blend.folds import ExampleBuilder
from ripplerec.models.blend.pipeline import FeaturePipeline
from ripplerec.models.blend.plan import Plan, TaskSetting, repeat_share
from ripplerec.models.blend.pruning import pruned
from ripplerec.models.blend.ranker import MLPRanker
from ripplerec.models.blend.report import Report
from ripplerec.models.blend.scorer import BlendScorer, fixed_mix
from ripplerec.models.blend.training import train
from ripplerec.models.blend.training_set import TrainingSet
from ripplerec.models.model import Model, Run, Span, setting
from ripplerec.progress import track
from ripplerec.splitting.labelled import is_label_task

# Training needs this many hidden likes among the candidates, or rows of the rarer label.
ENOUGH_LIKES, ENOUGH_LABELS = 1000, 300
LARGE = 2_000_000  # events
BYTES_PER_EVENT = 300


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

    holdout: TaskSetting = setting(
        "auto",
        "What to learn to predict: the coming period and a visit's next step (time), only each "
        "user's next step (next), or random gaps (random). auto takes the first that applies.",
    )
    effort: EffortSetting = setting(
        "medium",
        "How much time to spend for accuracy. high keeps every signal and candidate, and learns "
        "from more examples.",
    )
    candidates: int = setting(
        150, "About the most items that the networks rank for each user.",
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
        None, "How many networks are averaged. Unset: 1, 2 or 4, by the effort.",
        ge=1, le=16,
    )  # fmt: skip
    epochs: int = setting(6, "Passes over the held-out events.", ge=1, le=100, tune=Span(2, 16))
    adviser: Literal["lgcnhs", "nrh"] | None = setting(
        None, "A paper's model whose score is one more signal. It is fitted once for each holdout."
    )

    def fit(self, data: Dataset, run: Run) -> BlendScorer:
        rng, effort = np.random.default_rng(run.seed), EFFORTS[self.effort].on(data)
        data = within_effort(data, effort, run, rng)
        require_memory(
            BYTES_PER_EVENT * len(data.events),
            f"Blend on {len(data.events):,} events",
            "Lower `effort`, or use the model hybrids.",
        )
        plan, labelled = Plan.of(data, self.holdout, effort, rng), is_label_task(data.events)
        config = FeatureConfig.of(data, plan, effort, self.neighbors, run.seed)

        def signals_of(known: Dataset, unused: frozenset[str] = frozenset()) -> FeaturePipeline:
            advice = [Adviser.of(self.adviser, known, run)] if self.adviser else []
            return config.pipeline(known, advice, unused)

        modes = [] if labelled else [False, True] if config.repeats else [False]
        validation_users = rng.random(data.n_users) < VALIDATION_SHARE
        builder = ExampleBuilder(
            data, plan, effort, signals_of, modes, self.candidates, validation_users
        )
        # Side by side is quicker, but a large log has room for only one holdout at a time,
        # and an adviser trains with torch's one global seed.
        spread = each if len(data.events) < LARGE and not self.adviser else map
        with track("Fitting Blend", len(plan.holdouts) + 3) as advance:
            first, examples = builder.all_examples(spread, advance, rng)
            run.task = task = plan.task if labelled else plan.main_task
            report = Report(examples.validation, labelled, task)
            checks = [TrainingSet.sample(blocks) for blocks in examples.training]
            training = TrainingSet.joined([*chain(*examples.training)])
            del examples  # Each stage's memory is freed for the next.
            sample = training.sample_features()
            scorer = self._scorer(first, training, sample, report, run, rng)
            del training
            if first.proposals and scorer.is_learned:
                scorer = pruned(scorer, checks, effort.added_loss)
            run.held_out, notes = report.summary(first, scorer, sample)
            run.notes += notes
            del report, checks
            advance(1)
            unused = first.topics - scorer.pipeline.topics
            pipeline = replace(signals_of(data, unused), proposals=scorer.pipeline.proposals)
            advance(1)
        scorer = replace(scorer, pipeline=pipeline)
        if config.repeats:
            run.notes.append(
                f"{repeat_share(data, plan):.0%} of next purchases are repeats. "
                "Pass --repeats to rank them together with new items."
            )
        return scorer if labelled else scorer.with_popularity_prior()

    def _scorer(
        self,
        pipeline: FeaturePipeline,
        examples: TrainingSet,
        sample: Array,
        report: Report,
        run: Run,
        rng: np.random.Generator,
    ) -> BlendScorer:
        """The rankers that the examples teach, or the fixed mix if they are too few."""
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
        return BlendScorer(pipeline, networks, usual, self.candidates)

    def _learn(
        self, examples: TrainingSet, report: Report, run: Run, rng: np.random.Generator
    ) -> tuple[MLPRanker, ...]:
        """Train rankers that differ only in their seed. The run's curve follows the first."""
        count = self.networks or EFFORTS[self.effort].networks
        start = time.perf_counter()
        streams = rng.spawn(count)

        def learn(number: int) -> MLPRanker:
            epochs = train(examples, report.labelled, self.hidden, self.epochs, streams[number])
            for step, loss, network in epochs:
                if number == 0 and (score := report.evaluate(network)) is not None:
                    took = time.perf_counter() - start
                    run.curve.append({"step": step, "seconds": took, "loss": loss, "score": score})
            return network

        return tuple(each(learn, range(count)))
