import numpy as np
import pytest
import torch

from ripplerec.errors import InputError
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.threads import using_threads
from ripplerec.training.loop import Schedule, train
from ripplerec.training.sampling import Negatives, batches
from ripplerec.training.session import choose_device, generator, session

CPU = torch.device("cpu")


def line():
    network = torch.nn.Linear(1, 1, bias=False)
    return network, lambda: (network.weight - 3).square().sum()


def test_without_validation_every_step_is_taken():
    network, loss = line()
    outcome = train(network, loss, None, Schedule(0.1, steps=205, check_every=100))
    assert [point["step"] for point in outcome.curve] == [100, 200, 205]
    assert (outcome.steps, outcome.score) == (205, None)
    assert network.weight.item() == pytest.approx(3, abs=0.01)


def test_it_stops_early_and_keeps_the_best_weights():
    network, loss = line()
    scores, weights = iter([0.1, 0.5, 0.501, 0.4, 0.9]), []

    def validate():
        weights.append(network.weight.item())
        return next(scores)

    outcome = train(network, loss, validate, Schedule(0.1, 100, 2, patience=2, min_gain=0.01))
    assert (outcome.steps, outcome.score, len(outcome.curve)) == (6, 0.501, 4)
    assert network.weight.item() == weights[2]


def test_divergence_names_the_setting():
    network, loss = line()
    with pytest.raises(InputError, match=r"diverged.*`learning_rate`, which is 1e\+30"):
        train(network, loss, None, Schedule(1e30, 10, 5))


def test_a_session_is_seeded_and_leaves_the_caller_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    draws = []
    for seed in (1, 1, 2):
        with using_threads(3), session(seed, "cpu"):
            assert torch.get_num_threads() == 3
            draws.append(torch.rand(1, generator=generator()).item())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


def test_a_gpu_is_never_chosen_unasked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto") == CPU


def test_a_missing_device_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="Use 'cpu'"):
        choose_device("cuda")
    with pytest.raises(InputError, match="no device 'tpu'"):
        choose_device("tpu")


def test_an_epoch_of_batches_holds_each_row_once():
    stream = batches(10, 4, CPU)
    assert sorted(torch.cat([next(stream) for _ in range(3)]).tolist()) == list(range(10))


def test_negatives_are_uniform_over_what_a_user_lacks():
    has = np.array([[1, 0, 1, 1, 0], [1, 1, 1, 1, 1], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1]], bool)
    negatives = Negatives(CSRPattern.of(*np.nonzero(has), 4), 5, CPU)
    with session(0, "cpu"):
        items, real = negatives.draw(torch.arange(4).repeat(5000, 1))
    assert real.all(0).tolist() == real.any(0).tolist() == [True, False, True, True]
    assert items.max() < 5
    for user in (0, 2, 3):
        shares = np.bincount(items[:, user], minlength=5) / 5000
        np.testing.assert_allclose(shares, ~has[user] / (~has[user]).sum(), rtol=0.1)


def test_steps_equal_those_of_torchs_optimizer():
    (ours, our_loss), (theirs, their_loss) = line(), line()
    theirs.load_state_dict(ours.state_dict())
    ours.unused = torch.nn.Parameter(torch.ones(1))
    train(ours, our_loss, None, Schedule(0.1, 7, 3))
    optimizer = torch.optim.Adam(theirs.parameters(), 0.1)
    for _ in range(7):
        optimizer.zero_grad()
        their_loss().backward()
        optimizer.step()
    assert ours.weight.item() == pytest.approx(theirs.weight.item(), abs=1e-5)


def test_settling_follows_an_early_stop_with_a_falling_rate():
    network, scores = torch.nn.Linear(1, 1, bias=False), iter([0.2, 0.1, 0.3])
    start = network.weight.item()
    schedule = Schedule(1.0, 100, 2, patience=1, settling_steps=4)
    outcome = train(network, network.weight.sum, lambda: next(scores), schedule)
    # Under a constant gradient, Adam moves by the rate at each step.
    assert start - network.weight.item() == pytest.approx(4 + 1 + 0.75 + 0.5 + 0.25)
    assert (outcome.steps, outcome.score) == (8, 0.3)
