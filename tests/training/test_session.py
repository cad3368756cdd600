"""What the calling program has told torch neither changes a fit nor is changed by one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.kernels.threads import using_threads
from ripplerec.training.session import session

MODELS = [rr.LGCNHS(steps=3), rr.LightGCN(steps=3, loss="bpr"), rr.NRH(max_steps=3, dimensions=8)]


@pytest.fixture(scope="module")
def data():
    shop = simulated_shop(40)
    return rr.read(shop.sales, items=shop.products, users=shop.customers)


def lists(data, model):
    return rr.fit(data, model, threads=1).recommend(explain=True, threads=1)


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_the_callers_settings_do_not_change_a_fit(data, model):
    usual = lists(data, model)
    state = torch.manual_seed(7).get_state()
    with float64_by_default(), torch.device("meta"), torch.inference_mode(), torch.autocast("cpu"):
        assert lists(data, model).equals(usual)
        assert torch.is_inference_mode_enabled() and torch.is_autocast_enabled("cpu")
    assert torch.equal(state, torch.get_rng_state())


def test_fits_on_two_threads_do_not_share_random_numbers(data):
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lists, [data] * 2, MODELS[:1] * 2)
    assert one.equals(two) and one.equals(lists(data, MODELS[0]))


def in_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_a_thread_that_starts_during_a_fit_gets_the_usual_thread_count():
    usual = in_new_thread(torch.get_num_threads)
    with using_threads(usual + 1), session(0, "cpu"):
        assert torch.get_num_threads() == usual + 1
        assert in_new_thread(torch.get_num_threads) == usual


@pytest.mark.parametrize("flushing", [False, True])
def test_every_worker_flushes_denormals_during_a_fit_and_as_before_after_it(flushing):
    def flushed():  # Large enough for each of OpenMP's threads to take a part.
        return (torch.full([10**6], 1e-30) * 1e-10).view(torch.int32).eq(0).unique().tolist()

    def host():
        torch.set_flush_denormal(flushing)
        torch.get_num_threads()  # A thread's first call would else undo the next line.
        torch.set_num_threads(2)
        before = flushed()
        with using_threads(2), session(0, "cpu"):
            during = flushed()
        return before, during, flushed()

    threads = torch.get_num_threads()
    seen = in_new_thread(host)
    torch.set_num_threads(threads)
    assert seen == ([flushing], [True], [flushing])
