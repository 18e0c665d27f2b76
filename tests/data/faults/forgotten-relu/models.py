"""The port forgot one ReLU."""


def source():
    import torch

    nn = torch.nn
    return nn.Sequential(
        nn.Conv2d(3, 4, 3),
        nn.ReLU(),
        nn.Conv2d(4, 6, 3),
        nn.BatchNorm2d(6),
        nn.ReLU(),
        nn.Conv2d(6, 2, 1),
    )


def target():
    import paddle

    nn = paddle.nn
    return nn.Sequential(
        nn.Conv2D(3, 4, 3), nn.ReLU(), nn.Conv2D(4, 6, 3), nn.BatchNorm2D(6), nn.Conv2D(6, 2, 1)
    )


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
