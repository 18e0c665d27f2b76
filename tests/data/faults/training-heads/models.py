"""Two heads that run only in training, with the same names but declared in another order."""


def source():
    import torch

    class M(torch.nn.Module):
        def __init__(s):
            super().__init__()
            L = torch.nn.Linear
            s.body, s.head, s.aux_low, s.aux_high = L(6, 8), L(8, 3), L(8, 3), L(8, 3)

        def forward(s, x):
            low = s.body(x)
            high = low.relu()
            return (s.head(high), s.aux_low(low), s.aux_high(high)) if s.training else s.head(high)

    return M()


def target():
    import paddle

    class M(paddle.nn.Layer):
        def __init__(s):
            super().__init__()
            L = paddle.nn.Linear
            s.body, s.head, s.aux_high, s.aux_low = L(6, 8), L(8, 3), L(8, 3), L(8, 3)

        def forward(s, x):
            low = s.body(x)
            high = paddle.nn.functional.relu(low)
            return (s.head(high), s.aux_low(low), s.aux_high(high)) if s.training else s.head(high)

    return M()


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
