"""Random draws inside the JAX programs, from a step's seed."""

import math

import jax.numpy as jnp

from daskmlp.model.activations import Array


def chance(seed: Array, shape: tuple[int, ...], probability: Array) -> Array:
    """Return booleans that are True with a probability."""
    # On a CPU, JAX's own generator would take as long as the matrix products.
    bits = mixed(jnp.arange(math.prod(shape), dtype="uint32").reshape(shape) + mixed(seed))
    return bits < jnp.asarray(probability * 2.0**32).astype("uint32")


def mixed(bits: Array) -> Array:
    """Scramble 32-bit integers, by MurmurHash3's constants."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    return (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
