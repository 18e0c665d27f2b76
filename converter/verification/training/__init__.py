"""The `backward` level: what two models do in training."""
