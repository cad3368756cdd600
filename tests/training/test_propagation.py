import numpy as np
import pytest
import torch

from ripplerec.kernels.csr import CSRPattern
from ripplerec.training import losses
from ripplerec.training.losses import SampledSoftmax, Triples, bpr_loss
from ripplerec.training.propagation import Matrix, layer_sums
from ripplerec.training.ranking import top_items, torch_top
from ripplerec.training.sampling import edge_samples
from ripplerec.training.session import session

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    with session(0, request.param) as chosen:
        yield chosen


def graph(n_users=9, n_items=13):
    """The first user and the first item have no edges."""
    has = np.random.default_rng(0).random((n_users, n_items)) < 0.3
    has[0] = has[:, 0] = False
    return has, CSRPattern.of(*np.nonzero(has), n_users)


def vectors(device, *counts):
    return [torch.randn(count, 5, device=device, requires_grad=True) for count in counts]


def assert_same_with_gradients(ours, dense, inputs):
    torch.testing.assert_close(ours, dense, atol=1e-4, rtol=1e-4)
    push = torch.randn_like(ours)
    gradients = [torch.autograd.grad(result, inputs, push) for result in (ours, dense)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_propagation_and_its_gradient_equal_powers_of_the_dense_adjacency(device, layers):
    has, likes = graph()
    weights = has / np.sqrt(np.outer(has.sum(1), has.sum(0)).clip(1))
    adjacency = np.block([[np.zeros((9, 9)), weights], [weights.T, np.zeros((13, 13))]])
    powers = sum(np.linalg.matrix_power(adjacency, k) for k in range(layers + 1))
    first = vectors(device, 9, 13)
    ours = layer_sums(Matrix.of(likes.weighted(weights[has]), 13, device), *first, layers)
    dense = torch.tensor(powers, dtype=torch.float32, device=device) @ torch.cat(first)
    assert_same_with_gradients(torch.cat(ours), dense, first)


def test_with_every_item_as_a_negative_the_softmax_equals_its_dense_formula(device):
    has, likes = graph(300, 13)
    users, items = vectors(device, 300, 13)
    degrees = has.sum(0).astype(np.float32)
    ours = SampledSoftmax(likes, degrees, 1000, 0.2, device)(users, items)

    liked = torch.tensor(has, dtype=torch.float32, device=device)
    logits = torch.cosine_similarity(users[:, None], items[None], dim=2) / 0.2
    others = logits.exp() * (1 - liked) * liked.sum(0) ** losses.POPULARITY_POWER
    each = others.sum(1).log() - (logits * liked).sum(1) / liked.sum(1).clamp(min=1)
    weights = liked.sum(1) ** losses.ACTIVITY_POWER
    assert_same_with_gradients(ours, each @ weights / weights.sum(), [users, items])


def test_a_users_own_likes_are_shut_out_of_sampled_negatives(device, monkeypatch):
    monkeypatch.setattr(losses, "NEGATIVES", 7)
    monkeypatch.setattr(losses, "GROUP", 4)
    monkeypatch.setattr(losses, "POPULARITY_POWER", 0)
    # Each user points at their only like, and at right angles to every other item.
    likes, axes = CSRPattern.of(np.arange(30), np.arange(30), 30), torch.eye(30, device=device)
    softmax = SampledSoftmax(likes, np.ones(30, np.float32), 11, 0.2, device)
    for _ in range(10):
        assert np.log(6) - 1e-4 < softmax(axes, axes).item() + 5 < np.log(7) + 1e-4


def test_bpr_is_minus_log_sigmoid_of_a_like_over_another_item(device):
    has, likes = graph()
    users, (liked, others), real = Triples(likes, 13, 1000, device).draw()
    assert real.all() and len(users) == has.sum()
    assert has[users.cpu(), liked.cpu()].all() and not has[users.cpu(), others.cpu()].any()
    u, i, j = vectors(device, 4, 4, 4)
    expected = -torch.sigmoid((u * i).sum(1) - (u * j).sum(1)).log()
    torch.testing.assert_close(bpr_loss(u, i, j), expected, atol=1e-4, rtol=1e-4)


def test_ranking_on_the_device_equals_the_kernels(device):
    users, items = (part.detach() for part in vectors(device, 9, 13))
    ours = torch_top(users, items, 20, graph()[1])
    expected = top_items(users.cpu(), items.cpu(), 20, graph()[1])
    np.testing.assert_array_equal(ours.items, expected.items)
    np.testing.assert_allclose(ours.scores, expected.scores, atol=1e-4)


def test_edge_samples_hold_each_edge_once():
    has, likes = graph(50, 40)
    samples = edge_samples(likes, 100, np.random.default_rng(0))
    assert max(len(sample.indices) for sample in samples) <= 100
    total = sum(sample.weighted().to_scipy(40).toarray() for sample in samples)
    np.testing.assert_array_equal(total, has)
