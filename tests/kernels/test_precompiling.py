from numba.core.dispatcher import Dispatcher

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.kernels import lists, pairs, products, ridge, signals, topk
from ripplerec.kernels.precompiling import compile_late_kernels


def test_it_compiles_only_what_a_shop_needs():
    """A call with other types would compile a second version, which nothing uses."""

    def compiled():
        return {
            (name, signature)
            for module in (lists, pairs, products, ridge, signals, topk)
            for name, value in vars(module).items()
            if isinstance(value, Dispatcher)
            for signature in value.signatures
        }

    shop = simulated_shop(60)
    rec = rr.fit(rr.read(shop.sales, items=shop.products))
    rec.recommend("C003", explain=True, variety=0.3)
    needed = compiled()
    compile_late_kernels()
    assert compiled() == needed
