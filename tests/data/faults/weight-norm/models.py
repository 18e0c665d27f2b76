"""The same program twice: weight-normed 1-D convolutions, as in a vocoder."""


def source():
    import torch

    nn = torch.nn
    wn = nn.utils.weight_norm
    return nn.Sequential(
        wn(nn.Conv1d(5, 8, 3)),
        nn.LeakyReLU(0.1),
        wn(nn.ConvTranspose1d(8, 4, 4, 2)),
        nn.LeakyReLU(0.1),
        wn(nn.Conv1d(4, 1, 3)),
    )


def target(wn=None):
    import paddle

    nn = paddle.nn
    wn = wn or nn.utils.weight_norm
    return nn.Sequential(
        wn(nn.Conv1D(5, 8, 3)),
        nn.LeakyReLU(0.1),
        wn(nn.Conv1DTranspose(8, 4, 4, 2)),
        nn.LeakyReLU(0.1),
        wn(nn.Conv1D(4, 1, 3)),
    )


def in_forward():
    """The same parameters and names, but the weight is made in forward and not in a hook."""
    import paddle

    def wn(m):
        m = paddle.nn.utils.weight_norm(m)
        hook = m._forward_pre_hooks.popitem()[1]
        inner = m.forward
        m.forward = lambda x: (hook(m, x), inner(x))[1]
        return m

    return target(wn)


def plain():
    return target(lambda m: m)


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
