"""Steady rows a second on a GPU, through `fit` from Zarr, beside PyTorch and a bare JAX scan.

Needs the `cuda` and `benchmarks` extras. `--device cpu --scale 0.002` tries the script anywhere.
"""

import argparse
import time

import peers
import throughput
from harness import Table, median_of

# Sizes, batch, and rows that fill a card for some seconds in 12 epochs.
NETWORKS = [
    ((54, 256, 256, 256, 7), 256, 4_000_000),
    ((784, 256, 10), 128, 2_000_000),
    ((256, 1024, 1024, 10), 4096, 4_000_000),
]


def pytorch_rate(sizes, batch, device, graphed, seed):
    import torch

    torch.manual_seed(seed)
    torch.set_float32_matmul_precision("high")  # TF32, as JAX uses by default.
    X, y = (
        torch.randn(65_536, sizes[0], device=device),
        torch.randint(sizes[-1], (65_536,), device=device),
    )
    network = peers.torch_network(sizes).to(device)
    optimizer = torch.optim.Adam(network.parameters(), fused=True, capturable=graphed)

    def step():
        rows = torch.randint(len(X), (batch,), device=device)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(X[rows]), y[rows]).backward()
        optimizer.step()

    run = step
    if graphed:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        run = graph.replay
    for count in (20, 2000 if device == "cuda" else 20):  # The first round warms up.
        start = time.perf_counter()
        for _ in range(count):
            run()
        next(network.parameters()).sum().item()  # Waits for the card.
    return count * batch / (time.perf_counter() - start)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--scale", type=float, default=1, help="what the rows are multiplied by")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    runs, on_gpu = arguments.runs, arguments.device == "gpu"
    torch_device = "cuda" if on_gpu else "cpu"
    table = Table(
        "Network, batch",
        "Thousand rows/s",
        "× eager",
        "× CUDA graph",
        "Of the bare scan",
        "Accuracy",
        "On the CPU",
    )
    for sizes, batch, rows in NETWORKS:
        job = {
            "sizes": sizes,
            "batch": batch,
            "rows": int(rows * arguments.scale),
            "workers": 0,
            "replicas": 1,
        }
        rate, accuracy, _ = median_of(runs, throughput.ours, **job, device=arguments.device)
        _, cpu_accuracy, _ = median_of(1, throughput.ours, **job, device="cpu")
        eager, graphed = (
            median_of(runs, pytorch_rate, sizes, batch, torch_device, g) for g in (False, on_gpu)
        )
        bare = median_of(runs, peers.bare_scan, sizes, batch)
        ratios = (
            f"{rate / eager:.1f}",
            f"{rate / graphed:.1f}" if on_gpu else "",
            f"{rate / bare:.0%}",
        )
        name = f"{'-'.join(map(str, sizes))}, {batch}"
        table.row(name, f"{rate / 1000:,.0f}", *ratios, f"{accuracy:.4f}", f"{cpu_accuracy:.4f}")
