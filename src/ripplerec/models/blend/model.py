"""Blend's settings, and its fit from start to end."""

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.events import GUEST
from ripplerec.holdout.labelled import has_both_labels
from ripplerec.kernels.threads import each
from ripplerec.models.blend.holdouts import Way, holdouts, repeat_share
from ripplerec.models.blend.lessons import Lessons
from ripplerec.models.blend.practice import Exam, Practice
from ripplerec.models.blend.recipe import Recipe
from ripplerec.models.blend.report import Report
from ripplerec.models.blend.scorer import BlendScorer, fixed_mix
from ripplerec.models.blend.teaching import train
from ripplerec.models.model import Model, Run, Span, setting

LISTS = 24_000  # that the networks learn from, at most
LABELLED_ROWS = 400_000
EXAMINED = 0.1  # of the users
ENOUGH = 300  # held-out likes among the candidates, or rows of the rarer label


class Blend(Model):
    """Many cheap signals, joined by a small network that learns from held-out events."""

    name = "blend"

    holdout: Way = setting(
        "auto",
        "Which events to hide and learn from: the latest (time) or any (random). "
        "auto takes the latest where users come back, and both kinds elsewhere.",
    )
    candidates: int = setting(
        150,
        "About how many items the network ranks for each user.",
        ge=10,
        le=2000,
        tune=Span(50, 400, log=True),
    )
    neighbors: int = setting(
        300,
        "Strongest neighbours kept for each item.",
        ge=1,
        le=5000,
        tune=Span(50, 1000, log=True),
    )
    hidden: int = setting(
        48, "Hidden units in each network.", ge=1, le=512, tune=Span(16, 128, log=True)
    )
    networks: int = setting(2, "How many networks are averaged.", ge=1, le=16)
    epochs: int = setting(5, "Passes over the held-out events.", ge=1, le=100, tune=Span(2, 12))

    def fit(self, data: Dataset, run: Run) -> BlendScorer:
        rng = np.random.default_rng(run.seed)
        recipe = Recipe.of(data, self.neighbors, run.seed)
        labelled = has_both_labels(data.events)
        cuts = holdouts(data, self.holdout, rng)
        knowns = [data.with_events(data.events.take(cut.known)) for cut in cuts]
        evidence, *partial = each(recipe.evidence, [data, *knowns])
        examined = rng.random(data.n_users) < EXAMINED
        parts: list[Lessons] = []
        exams: list[Exam] = []
        for cut, known, seen in zip(cuts, knowns, partial, strict=True):
            hidden = data.events.take(cut.hidden & (data.events.user != GUEST))
            practice = Practice(known, hidden, seen, examined, self.candidates, rng)
            modes = sorted({False, recipe.repeats})
            if labelled:
                done = [practice.on_labels(LABELLED_ROWS // len(cuts))]
            else:
                done = [practice.on_lists(LISTS // len(cuts) // len(modes), mode) for mode in modes]
            for more_lessons, more_exams in done:
                parts += more_lessons
                exams += more_exams
        lessons = Lessons.stack(parts)
        report = Report(exams, labelled)
        n_liked = int(lessons.liked.sum())
        if min(n_liked, len(lessons.liked) - n_liked) < ENOUGH:
            usual = np.zeros(evidence.n_features, np.float32)
            scorer = BlendScorer(evidence, (fixed_mix(evidence),), usual, self.candidates)
            run.notes.append(
                "There is too little data to learn from, so Blend uses a fixed mix of its signals."
            )
            return scorer
        networks = each(
            lambda stream: train(lessons, labelled, self.hidden, self.epochs, stream),
            rng.spawn(self.networks),
        )
        sample = lessons.features[:: len(lessons.liked) // 20_000 + 1].T.copy()
        scorer = BlendScorer(evidence, tuple(networks), np.median(sample, axis=1), self.candidates)
        run.held_out = report.mark(scorer.chances)
        run.notes += report.comparison(scorer, False) + report.comparison(scorer, True)
        run.notes.append(report.what_mattered(scorer, sample))
        if recipe.repeats:
            run.notes.append(
                f"{repeat_share(data):.0%} of next purchases are repeats. "
                "Pass --repeats to rank them together with new items."
            )
        return scorer
