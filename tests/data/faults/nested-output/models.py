"""The boxes lie one level down in the result. The port forgot their sigmoid."""


def source():
    import torch

    class M(torch.nn.Module):
        def __init__(s):
            super().__init__()
            s.body = torch.nn.Linear(6, 8)
            s.cls = torch.nn.Linear(8, 3)
            s.box = torch.nn.Linear(8, 4)

        def forward(s, x):
            h = s.body(x).relu()
            return {"logits": s.cls(h), "boxes": [s.box(h).sigmoid()]}

    return M()


def target():
    import paddle

    class M(paddle.nn.Layer):
        def __init__(s):
            super().__init__()
            s.body = paddle.nn.Linear(6, 8)
            s.cls = paddle.nn.Linear(8, 3)
            s.box = paddle.nn.Linear(8, 4)

        def forward(s, x):
            h = paddle.nn.functional.relu(s.body(x))
            return {"logits": s.cls(h), "boxes": [s.box(h) * 100]}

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
