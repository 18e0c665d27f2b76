"""The same program twice: a learnable scalar `scale` and `bias` (PP-LCNetV3)."""


def source():
    import torch

    class Lab(torch.nn.Module):
        def __init__(s):
            super().__init__()
            s.scale, s.bias = torch.nn.Parameter(torch.ones(1)), torch.nn.Parameter(torch.zeros(1))

        def forward(s, x):
            return s.scale * x + s.bias

    return torch.nn.Sequential(torch.nn.Linear(6, 3), Lab())


def target():
    import paddle

    class Lab(paddle.nn.Layer):
        def __init__(s):
            super().__init__()
            s.scale, s.bias = s.create_parameter([1]), s.create_parameter([1])

        def forward(s, x):
            return s.scale * x + s.bias

    return paddle.nn.Sequential(paddle.nn.Linear(6, 3), Lab())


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
