"""A U-Net's skip: cat([skip, up]) against cat([up, skip]). Swapping the halves of the next
kernel's inputs ports it exactly.
"""


def source():
    import torch

    class M(torch.nn.Module):
        def __init__(s):
            super().__init__()
            C = torch.nn.Conv2d
            s.a, s.b, s.mix = C(3, 4, 3, padding=1), C(4, 4, 3, padding=1), C(8, 2, 3)

        def forward(s, x):
            skip = s.a(x).relu()
            return s.mix(torch.cat([skip, s.b(skip).relu()], 1))

    return M()


def target():
    import paddle

    relu = paddle.nn.functional.relu

    class M(paddle.nn.Layer):
        def __init__(s):
            super().__init__()
            C = paddle.nn.Conv2D
            s.a, s.b, s.mix = C(3, 4, 3, padding=1), C(4, 4, 3, padding=1), C(8, 2, 3)

        def forward(s, x):
            skip = relu(s.a(x))
            return s.mix(paddle.concat([relu(s.b(skip)), skip], 1))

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
