"""Files of earlier format versions, rewritten on reading as the present ones.

Everything that version 1 took for granted is spelled out here, so that the rest of the code
may change its defaults. Stores need nothing: they are still at version 1.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from daskmlp.model.cells import to_name
from daskmlp.model.texts import Texts

Tree = dict[str, Any]
Arrays = Mapping[str, np.ndarray]

_PARTITION_BYTES = 32_000_000
_DEFAULTS = {
    "hidden_layer_sizes": [256, 256],
    "activation": "relu",
    "preprocess": True,
    "early_stopping": True,
    "n_iter_no_change": 10,
    "tol": 0.0,
    "random_state": None,
    "class_weight": None,
    "loss": "squared_error",
    "quantile": 0.5,
}
_OUTCOMES = ("data", "validation__data", "code__of__your__own__functions")


def _model(header: Tree, arrays: Arrays) -> Tree:
    weights = {name: a for name, a in arrays.items() if name.startswith(("layer", "embedding."))}
    model = {"kind": header["kind"], "architecture": _architecture(header["network"]), **weights}
    if header["kind"] == "MultilayerPerceptron":
        return model
    head = _head(header["target"], header["settings"])
    return model | {
        "encoding": _encoding(header, arrays, head),
        "head": head,
        "training": {
            "settings": header["settings"],
            "recipe": _recipe(header["recipe"], header["settings"]),
            "embedding": model["architecture"]["embedding"],
            "shuffled": header["shuffled"],
            "history": arrays["history"],
            "snapshot": _snapshot(arrays, "optimizer"),
        },
    }


def _architecture(network: Tree) -> Tree:
    saved, embedding = network["embedding"], []
    if saved["periodic"]:
        sizes = {"columns": saved["periodic"], "waves": saved["waves"]}
        embedding.append({"kind": "Waves", "codes": len(saved["categories"]), **sizes})
    if saved["categories"]:
        counts, widths = zip(*saved["categories"], strict=True)
        embedding.append({"kind": "Categories", "counts": counts, "widths": widths})
    sizes = {"inputs": network["inputs"], "members": 1}
    return sizes | {"embedding": embedding, "layers": network["layers"]}


def _recipe(recipe: Tree, settings: Tree) -> Tree:
    sizes = {"hidden_layer_sizes": settings["hidden_layer_sizes"], "members": 1}
    return recipe | sizes | {"optimizer": "adamw", "extra_epochs": 0}


def _encoding(header: Tree, arrays: Arrays, head: Tree) -> Tree:
    features, options = header["features"], header["csv_options"]
    schema, text = features["schema"], {name.lower() for name in options.get("text", ())}
    columns = [
        {"name": name, "kind": kind, "role": "feature", "declared": name.lower() in text}
        for name, kind in zip(schema["names"], schema["kinds"], strict=True)
    ]
    kind = "category" if isinstance(head.get("values", [0])[0], str) else "number"
    columns += [{"name": n, "kind": kind, "role": "target"} for n in header["target_names"] or ()]
    missing = options.get("missing", ())
    # Their share of the rows was not kept. That of a few values was all, and of many unknown.
    vocabularies = [
        {**vars(Texts.of(map(to_name, names))), "coverage": float(1 < len(names) <= 16)}
        for names in features["vocabularies"]
    ]
    described = np.frombuffer(json.dumps(columns).encode(), np.uint8)
    return {
        "schema": {
            "width": schema["width"],
            "columns": described,
            "missing": missing,
            "is_sparse": False,
        },
        "vocabularies": vocabularies,
        "sparse": None,
        "enabled": features["enabled"],
        "periods": [],
        "ranks": dict.fromkeys(("columns", "knots", "places", "stops"), np.zeros(0, np.int64)),
        **{name: arrays[f"features.{name}"] for name in ("centre", "factor", "flagged")},
    }


def _head(target: Tree, settings: Tree) -> Tree:
    if "flags" in target:
        return {"kind": "Flags", "labels": target["flags"]}
    if "classes" in target:
        return {"kind": "Classes", "values": target["classes"], "dtype": target["dtype"]}
    scaling = {"centre": np.array(target["centre"]), "spread": np.array(target["spread"])}
    if target["logarithmic"]:
        return {"kind": "Counts", "objective": "poisson", **scaling}
    if settings["loss"] == "quantile":
        level = settings["quantile"]
        return {"kind": "Quantiles", "objective": "quantile", "level": level, **scaling}
    return {"kind": "Quantities", "objective": settings["loss"], **scaling}


def _checkpoint(header: Tree, arrays: Arrays) -> Tree:
    identity, choices = header["identity"], header["choices"]
    settings = {name: value for name, value in identity.items() if name not in _OUTCOMES}
    settings["starting model"] = settings.pop("starting__model")
    defaulted = [name for name, value in settings.items() if value == _DEFAULTS.get(name, "auto")]
    fingerprints = [
        {"digest": digest, "partition_bytes": _PARTITION_BYTES, "weighs_text": False}
        for digest in (identity["data"], identity.get("validation__data"))
        if digest
    ]
    decisions = {
        "settings": settings,
        "defaulted": [] if settings["kind"] == "MLPTrainer" else defaulted,
        # Its hash of a user's functions took in our own kernel, so it can no longer be checked.
        "code": None,
        # The rest of the preparation was not kept, and is learned again by the rules of then.
        "preparation": {
            "seed": choices["seed"],
            "held_out": choices.get("held out"),
            "fingerprints": fingerprints,
            "first_rules": True,
        },
        "recipe": choices.get("recipe") and _recipe(choices["recipe"], settings),
        "embedding": None,
    }
    progress = _progress(header["progress"], arrays, "latest")
    return {"decisions": decisions, "progress": progress, "history": arrays["history"]}


def _progress(values: Tree, arrays: Arrays, prefix: str) -> Tree:
    has_best = f"{prefix}-best.parameters" in arrays
    return values | {
        "state": _snapshot(arrays, prefix),
        "best": _snapshot(arrays, f"{prefix}-best") if has_best else None,
        "anchor": values["anchor"] and _progress(values["anchor"], arrays, "anchor"),
    }


def _snapshot(arrays: Arrays, prefix: str) -> Tree:
    count = sum(name.startswith(f"{prefix}.counter") for name in arrays)
    state = {name: arrays.get(f"{prefix}.{name}") for name in ("parameters", "moments", "velocity")}
    counters = [arrays[f"{prefix}.counter{index}"] for index in range(count)]
    blend = {"shares": np.ones(1), "baseline": np.zeros(1), "shift": np.zeros(1)}
    return {"states": [state | {"counters": counters, "mean": None, "tables": {}}], "blend": blend}


FROM_VERSION_1 = {"model": _model, "checkpoint": _checkpoint}
