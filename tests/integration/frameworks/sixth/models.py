def in_torch():
    from torch import nn

    net = nn.Sequential()
    net.first, net.bend, net.second, net.end = (
        nn.Linear(4, 4),
        nn.Tanh(),
        nn.Linear(4, 2),
        nn.Tanh(),
    )
    return net


def in_toy():
    import toy

    return toy.Chain(first=toy.Dense(4, 4), second=toy.Dense(4, 2))
