"""Tables of vectors as tensors."""

from torch import Tensor


def gather(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a backward pass that is quick and adds in a fixed order on a CPU."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, table.shape[1])


def unit(vectors: Tensor, length: float = 1.0) -> Tensor:
    """The vectors scaled to one length. A zero stays a zero."""
    return vectors * (length * (vectors.square().sum(-1, keepdim=True) + 1e-12).rsqrt())
