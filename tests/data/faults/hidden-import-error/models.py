"""The target's builder imports Paddle through another module, and that fails for a missing
package.
"""


def source():
    import torch

    return torch.nn.Sequential(torch.nn.Linear(6, 3))


def target():
    import my_paddle_port_that_is_not_installed  # noqa: F401


if __name__ == "__main__":  # with torch's python: writes src.pt
    import torch

    torch.manual_seed(0)
    model = source()
    for name, p in model.state_dict().items():
        if p.is_floating_point():
            p.copy_(
                torch.rand_like(p) + 0.5
                if name.endswith(("var", "_g"))
                else torch.randn_like(p) * 0.3
            )
    torch.save(model.state_dict(), "src.pt")
