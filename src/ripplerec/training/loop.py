"""The one training loop: Adam, early stopping and a learning curve."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ripplerec.errors import InputError
from ripplerec.progress import track


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    steps: int  # at most
    check_every: int  # steps
    patience: int = 3  # checks in a row without a gain
    min_gain: float = 0.0  # the share by which a score must rise to count as a gain
    rate_setting: str = "learning_rate"  # what the user is told to lower if the loss diverges
    settling_steps: int = 0  # taken after the others, while the rate falls to zero


@dataclass
class TrainingResult:
    steps: int = 0  # how many steps the kept weights have had
    score: float | None = None  # their validation score
    curve: list[dict[str, float]] = field(default_factory=list)  # step, seconds, loss, score


class Adam:
    """torch's fused Adam, without the `Optimizer` class, which takes a second to import dynamo."""

    def __init__(self, network: nn.Module, learning_rate: float) -> None:
        self.network, self.learning_rate = network, learning_rate
        self.moments = [
            (weights, torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(()))
            for weights in network.parameters()
        ]

    def descend(self, loss: Tensor) -> Tensor:
        """One step. The loss stays on the device, since reading it would stall a GPU."""
        loss.backward()
        used = [state for state in self.moments if state[0].grad is not None]
        weights, means, squares, counts = map(list, zip(*used, strict=True))
        with torch.no_grad():
            adam(
                weights, [part.grad for part in weights], means, squares, [], counts,
                lr=self.learning_rate, beta1=0.9, beta2=0.999, eps=1e-8,
                weight_decay=0, amsgrad=False, maximize=False, fused=True,
            )  # fmt: skip
        self.network.zero_grad()
        return loss.detach()


def train(
    network: nn.Module,
    next_loss: Callable[[], Tensor],
    validate: Callable[[], float] | None,
    schedule: Schedule,
    task: str = "Training",
) -> TrainingResult:
    """Train in place, and leave the network in eval mode with its best weights.

    `next_loss` draws a batch and returns its loss. `validate` runs without gradients, and
    higher is better; with None, every step is taken and the last weights stay.
    """
    optimizer = Adam(network, schedule.learning_rate)
    result, started = TrainingResult(), time.perf_counter()
    best: dict[str, Tensor] | None = None
    step = stale = 0

    def intervals() -> Iterator[list[float]]:
        """The learning rates of the steps before each check."""
        rate, settling = schedule.learning_rate, schedule.settling_steps
        while step < schedule.steps and stale < schedule.patience:
            yield [rate] * min(schedule.check_every, schedule.steps - step)
        if settling:
            yield [rate * left / settling for left in range(settling, 0, -1)]

    with track(task, schedule.steps + schedule.settling_steps) as advance:
        for rates in intervals():
            network.train()
            losses = []
            for rate in rates:
                optimizer.learning_rate = rate
                losses.append(optimizer.descend(next_loss()))
                advance(1)
            step += len(losses)
            network.eval()
            point = {"step": step, "loss": torch.stack(losses).mean().item()}
            _require_finite(network, point["loss"], step, schedule)
            if validate is None:
                result.steps = step
            else:
                with torch.no_grad():
                    point["score"] = score = validate()
                best_score = result.score
                gained = best_score is None or score > best_score + schedule.min_gain * abs(
                    best_score
                )
                stale = 0 if gained else stale + 1
                if best_score is None or score > best_score:
                    result.steps, result.score = step, score
                    best = {name: p.detach().clone() for name, p in network.named_parameters()}
            result.curve.append(point | {"seconds": time.perf_counter() - started})
    if best is not None:
        network.load_state_dict(best, strict=False)
    return result


def _require_finite(network: nn.Module, loss: float, step: int, schedule: Schedule) -> None:
    # Weights whose squares overflow would give scores that do.
    size = sum(weights.detach().norm().item() for weights in network.parameters())
    if not math.isfinite(loss + size):
        raise InputError(
            f"Training diverged within {step:,} steps. Lower `{schedule.rate_setting}`, "
            f"which is {schedule.learning_rate:g}."
        )
