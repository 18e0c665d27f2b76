"""JAX, with Flax's Linen and NNX, and Orbax."""
