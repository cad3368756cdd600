"""One BPR step of torch-geometric's LightGCN, on a CSR adjacency: its fastest form on a CPU."""

import json
import sys

import numpy as np
import torch
from torch_geometric.nn import LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.harness import peak_gib, timed


def main(path: str, batch: int, runs: int) -> None:
    users, items = torch.from_numpy(np.load(path)["train"]).long()
    n_users, n_items = int(users.max()) + 1, int(items.max()) + 1
    likes, n_nodes = torch.stack([users, items + n_users]), n_users + n_items
    # Normalised once here, where by default every layer of every step would do it again.
    edges, weights = gcn_norm(torch.cat([likes, likes.flip(0)], 1), add_self_loops=False)
    graph = to_torch_csr_tensor(edges, weights, n_nodes)
    model = LightGCN(n_nodes, 64, 3, normalize=False)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def step() -> None:
        liked = likes[:, torch.randint(len(users), (batch,))]
        others = torch.stack([liked[0], torch.randint(n_users, n_nodes, (batch,))])
        pairs = torch.cat([liked, others], 1)
        optimizer.zero_grad()
        model.recommendation_loss(*model(graph, pairs).chunk(2), node_id=pairs.unique()).backward()
        optimizer.step()

    print(json.dumps(timed(step, runs) | {"peak": peak_gib()}))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
