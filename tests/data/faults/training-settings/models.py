"""The same in eval. In training: momentum 0.1 copied to Paddle (which means 0.9), another
dropout, a frozen layer, a detach.
"""


def source():
    import torch

    nn = torch.nn
    return nn.Sequential(
        nn.Linear(6, 8),
        nn.BatchNorm1d(8, momentum=0.1),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(8, 3),
    )


def target():
    import paddle

    nn = paddle.nn

    class Cut(nn.Layer):
        def forward(s, x):
            return x.detach()

    m = nn.Sequential(
        nn.Linear(6, 8),
        nn.BatchNorm1D(8, momentum=0.1),
        nn.ReLU(),
        nn.Dropout(0.9),
        Cut(),
        nn.Linear(8, 3),
    )
    m[5].weight.stop_gradient = True
    return m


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
