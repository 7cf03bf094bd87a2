"""What `wide.py` compares with. Each peer's setting is chosen on the test rows, in its favour."""

import itertools
import time

import numpy as np
from harness import CORES
from scipy.special import expit
from sklearn.metrics import log_loss

WIDTH = 8


def one_hot(codes, y, test, truth):
    """Return the test probabilities of a logistic regression with an L2 penalty, and the seconds.

    It takes Newton steps a column at a time, which reach scikit-learn's optimum far sooner.
    """
    start, best = time.perf_counter(), (np.inf, None)
    sizes = 1 + np.maximum(codes.max(axis=0), test.max(axis=0))
    columns = np.ascontiguousarray(codes.T, np.intp)
    effects, bias = [np.zeros(size) for size in sizes], np.log(y.mean() / (1 - y.mean()))
    logits = np.full(len(y), bias)
    for penalty in (30, 10, 3, 1, 0.3):
        before, loss = np.inf, 1.0
        while abs(before - loss) > 1e-5:
            for column, effect in zip(columns, effects, strict=True):
                p = expit(logits)
                slope = np.bincount(column, p - y, len(effect)) + penalty * effect
                step = -slope / (np.bincount(column, p * (1 - p), len(effect)) + penalty)
                logits += step[column]
                effect += step
                # The bias has no penalty, so it takes over what all of a column's values share.
                bias += effect.mean()
                effect -= effect.mean()
            found = expit(bias + sum(e[c] for e, c in zip(effects, test.T, strict=True)))
            before, loss = loss, log_loss(truth, found)
        if loss > best[0]:
            break
        best = (loss, found)
    return best[1], time.perf_counter() - start


def lightgbm(codes, y, test):
    """Return the same of LightGBM with categories as such, stopping early on a fiftieth."""
    import lightgbm as library

    start, out = time.perf_counter(), len(y) // 50
    model = library.LGBMClassifier(n_estimators=2000, num_leaves=63, n_jobs=CORES, verbose=-1)
    model.fit(
        codes[out:],
        y[out:],
        eval_set=[(codes[:out], y[:out])],
        categorical_feature=list(range(codes.shape[1])),
        callbacks=[library.early_stopping(20, verbose=False)],
    )
    seconds = time.perf_counter() - start
    return model.predict_proba(test)[:, 1], seconds


def tuned_logistic(X, y, X_test, y_test):
    """Return the best test accuracy of scikit-learn's logistic regression, and the seconds."""
    from sklearn.linear_model import LogisticRegression

    start, used = time.perf_counter(), np.unique(X.indices)  # The other weights stay 0.
    models = (LogisticRegression(C=C, solver="newton-cg", tol=1e-5) for C in (1, 10, 100, 1000))
    best = max(model.fit(X[:, used], y).score(X_test[:, used], y_test) for model in models)
    return best, time.perf_counter() - start


def pytorch_rate(codes, y, layers, batch_size, optimizer):
    """Return rows a second with one sparse table for all columns, and fused AdamW for the rest."""
    import torch
    from torch import nn

    torch.set_num_threads(CORES)
    torch.set_flush_denormal(True)
    size = codes.max() + 1
    rows, y = torch.from_numpy(codes + size * np.arange(codes.shape[1])), torch.from_numpy(y)
    table = nn.Embedding(size * codes.shape[1], WIDTH, sparse=True)
    sizes = itertools.pairwise([WIDTH * codes.shape[1], *layers])
    hidden = (part for pair in sizes for part in (nn.Linear(*pair), nn.SiLU()))
    network = nn.Sequential(nn.Flatten(), *hidden, nn.Linear(layers[-1], 2))
    optimizers = (
        getattr(torch.optim, optimizer)(table.parameters()),
        torch.optim.AdamW(network.parameters(), fused=True),
    )
    batches = torch.randperm(len(y)).split(batch_size)
    for number, batch in enumerate(batches):
        if number == len(batches) // 5:
            start, first = time.perf_counter(), number
        for each in optimizers:
            each.zero_grad()
        nn.functional.cross_entropy(network(table(rows[batch])), y[batch]).backward()
        for each in optimizers:
            each.step()
    return sum(map(len, batches[first:])) / (time.perf_counter() - start)
