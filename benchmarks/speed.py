"""Run daskmlp beside its peers. Run nothing else on the machine meanwhile."""

import datasets
import throughput
import time_to_quality

PARTS = ("quality", "training", "streaming", "scaling", "latency")

if __name__ == "__main__":
    parser = datasets.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plot", default="docs/images/time-to-quality.png")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part == "quality":
            time_to_quality.main(arguments)
        else:
            getattr(throughput, part)(arguments.runs)
