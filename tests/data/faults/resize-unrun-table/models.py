"""A table that runs only in training has one more row in the port, as in RT-DETR."""


def source():
    import paddle

    class M(paddle.nn.Layer):
        def __init__(s):
            super().__init__()
            L = paddle.nn.Linear
            s.body, s.head, s.aux, s.table = L(6, 8), L(8, 5), L(8, 5), paddle.nn.Embedding(5, 8)

        def forward(s, x):
            return s.head(paddle.nn.functional.relu(s.body(x)))

    return M()


def target():
    import torch

    class M(torch.nn.Module):
        def __init__(s):
            super().__init__()
            L = torch.nn.Linear
            s.body, s.head, s.aux, s.table = L(6, 8), L(8, 5), L(8, 5), torch.nn.Embedding(6, 8)

        def forward(s, x):
            return s.head(s.body(x).relu())

    return M()


if __name__ == "__main__":  # with Paddle's python: writes src.pdparams
    import paddle

    paddle.seed(0)
    paddle.save(
        {k: paddle.randn(v.shape) * 0.3 for k, v in source().state_dict().items()}, "src.pdparams"
    )
