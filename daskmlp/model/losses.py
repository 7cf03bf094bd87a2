"""Losses. Each maps predictions and targets of shape (n_rows, n_outputs) to shape (n_rows,)."""

from collections.abc import Callable
from dataclasses import dataclass

from daskmlp.model.activations import Activation, Array, activate, log_softmax, namespace

Loss = str | Callable[[Array, Array], Array]


def mse(prediction: Array, target: Array) -> Array:
    """Mean of the squared errors."""
    return l2(prediction, target) / prediction.shape[-1]


def l2(prediction: Array, target: Array) -> Array:
    """Sum of the squared errors."""
    return ((prediction - target) ** 2).sum(axis=-1)


def l1(prediction: Array, target: Array) -> Array:
    """Sum of the absolute errors."""
    return abs(prediction - target).sum(axis=-1)


def huber(prediction: Array, target: Array) -> Array:
    """Half the squared error up to an error of 1, and linear past it."""
    error = abs(prediction - target)
    return namespace(error).where(error < 1, 0.5 * error**2, error - 0.5).sum(axis=-1)


def hinge(prediction: Array, target: Array) -> Array:
    """Sum of max(0, 1 - y p). A target of 0 stands for -1."""
    xp = namespace(prediction)
    return xp.maximum(0, 1 - xp.where(target == 0, -1, target) * prediction).sum(axis=-1)


def log(prediction: Array, target: Array) -> Array:
    """Binary cross-entropy, summed over outputs that are each a probability."""
    return -(target * _safe_log(prediction) + (1 - target) * _safe_log(1 - prediction)).sum(axis=-1)


def cross_entropy(prediction: Array, target: Array) -> Array:
    """Cross-entropy of outputs that together are a distribution."""
    return -(target * _safe_log(prediction)).sum(axis=-1)


def poisson(prediction: Array, target: Array) -> Array:
    """Half the Poisson deviance, for a prediction that is the logarithm of the mean."""
    xp = namespace(prediction)
    return (xp.exp(prediction) - target + target * (_safe_log(target) - prediction)).sum(axis=-1)


@dataclass(frozen=True)
class Quantile:
    """The pinball loss, whose best prediction is the given quantile of the target."""

    quantile: float = 0.5

    def __call__(self, prediction: Array, target: Array) -> Array:
        """Return the loss of each row."""
        error = target - prediction
        worse = namespace(error).maximum(self.quantile * error, (self.quantile - 1) * error)
        return worse.sum(axis=-1)


LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    function.__name__: function
    for function in (mse, l2, l1, huber, hinge, log, cross_entropy, poisson)
}


def checked_loss(loss: Loss) -> Loss:
    """Return a loss's canonical name, or a user's function as it is."""
    if callable(loss):
        return loss
    name = str(loss).lower().replace("-", "_")
    if name not in LOSSES:
        raise ValueError(
            f"Unknown loss {loss!r}. Use one of {', '.join(LOSSES)}, or a function of "
            "(prediction, target) written with jax.numpy."
        )
    return name


def row_losses(loss: Loss, activation: Activation, logits: Array, target: Array) -> Array:
    """Return the loss of each row, given the last layer's values before its activation.

    The two probability losses are worked out from the logits. Through a saturated sigmoid or
    softmax they would lose their gradient just where the model is most wrong.

    Parameters
    ----------
    loss : str or callable
        The loss.
    activation : str or callable
        The last layer's activation.
    logits, target : array of shape (n_rows, n_outputs)
        What the activation is applied to, and what should come of it.

    Returns
    -------
    array of shape (n_rows,)
    """
    if loss in ("log", "cross_entropy") and activation in ("linear", "sigmoid", "softmax"):
        if loss == "log" and activation == "softmax":
            return _log_of_softmax(logits, target)
        if loss == "log" or activation == "sigmoid" or logits.shape[-1] == 1:
            return (namespace(logits).logaddexp(0, logits) - target * logits).sum(axis=-1)
        return -(target * log_softmax(logits)).sum(axis=-1)
    function = LOSSES[loss] if isinstance(loss, str) else loss
    return function(activate(activation, logits), target)


def _log_of_softmax(logits: Array, target: Array) -> Array:
    xp = namespace(logits)
    log_p = log_softmax(logits)
    # Only the largest probability can round to 1; its complement is the sum of the others.
    largest = xp.arange(logits.shape[-1]) == logits.argmax(axis=-1, keepdims=True)
    others = xp.where(largest, -1e30, log_p)
    log_rest = (others - log_softmax(others)).max(
        axis=-1, keepdims=True, where=~largest, initial=-1e30
    )
    log_not_p = xp.where(largest, log_rest, xp.log1p(-xp.exp(others)))
    return -(target * log_p + (1 - target) * log_not_p).sum(axis=-1)


def _safe_log(x: Array) -> Array:
    xp = namespace(x)
    return xp.log(xp.maximum(x, 1e-30))
