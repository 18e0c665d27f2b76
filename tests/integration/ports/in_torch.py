"""Models as their authors wrote them, for torch and for OneFlow, which shares its interface."""

import sys

if "oneflow" in sys.modules:
    import oneflow as torch
    from oneflow import nn
else:
    import torch
    from torch import nn

F = nn.functional


def net(forward, **layers):
    """A module that declares `layers` in this order."""
    module = type("Net", (nn.Module,), {"forward": forward})()
    for name, layer in layers.items():
        setattr(module, name, layer)
    return module


def attend(q, k, v, heads=2):
    q, k, v = (t.reshape(t.shape[0], t.shape[1], heads, -1).transpose(1, 2) for t in (q, k, v))
    weights = (q @ k.transpose(2, 3) / q.shape[-1] ** 0.5).softmax(-1)
    return (weights @ v).transpose(1, 2).flatten(2)


def mlp():
    sizes = [6, *[8] * 12]
    hidden = [m for a, b in zip(sizes, sizes[1:]) for m in (nn.Linear(a, b), nn.Tanh())]  # noqa: RUF007
    return nn.Sequential(*hidden, nn.Linear(8, 3))


def cnn():
    def forward(self, x):
        x = F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))))
        return self.fc2(F.relu(self.fc1(F.max_pool2d(x, 2).flatten(1))))

    return net(
        forward,
        conv1=nn.Conv2d(3, 4, 3),
        bn1=nn.BatchNorm2d(4),
        conv2=nn.Conv2d(4, 4, 3),
        bn2=nn.BatchNorm2d(4),
        fc1=nn.Linear(16, 16),
        fc2=nn.Linear(16, 3),
    )


def _double(a, b):
    return nn.Sequential(
        nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(),
        nn.Conv2d(b, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(),
    )  # fmt: skip


def unet():
    def forward(self, x):
        a = self.enc1(x)
        b = self.enc2(F.max_pool2d(a, 2))
        c = self.bottleneck(F.max_pool2d(b, 2))
        b = self.dec2(torch.cat([self.up2(c), b], 1))
        return self.final(self.dec1(torch.cat([self.up1(b), a], 1)))

    return net(
        forward, enc1=_double(3, 4), enc2=_double(4, 8), bottleneck=_double(8, 16),
        up2=nn.ConvTranspose2d(16, 8, 2, 2), dec2=_double(16, 8),
        up1=nn.ConvTranspose2d(8, 4, 2, 2), dec1=_double(8, 4), final=nn.Conv2d(4, 2, 1),
    )  # fmt: skip


def tagger(cell=nn.LSTM):
    def forward(self, x):
        return self.hidden2tag(self.rnn(self.word_embeddings(x))[0])

    return net(
        forward, word_embeddings=nn.Embedding(11, 8),
        rnn=cell(8, 4, 2, batch_first=True, bidirectional=True), hidden2tag=nn.Linear(8, 5),
    )  # fmt: skip


def gru_tagger():
    return tagger(nn.GRU)


def transformer():
    def attention(self, x):
        return self.proj(attend(*self.qkv(x).chunk(3, -1)))

    def block(self, x):
        x = x + self.attn(self.ln_1(x))
        return x + self.mlp(self.ln_2(x))

    def forward(self, ids):
        x = self.wte(ids) + self.pos_embed
        for layer in self.h:
            x = layer(x)
        return self.lm_head(self.ln_f(x))

    blocks = [
        net(
            block, ln_1=nn.LayerNorm(8),
            attn=net(attention, qkv=nn.Linear(8, 24), proj=nn.Linear(8, 8)), ln_2=nn.LayerNorm(8),
            mlp=nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8)),
        )
        for _ in range(3)
    ]  # fmt: skip
    model = net(
        forward, wte=nn.Embedding(11, 8), pos_embed=nn.Parameter(torch.zeros(1, 8, 8)),
        h=nn.ModuleList(blocks), ln_f=nn.LayerNorm(8), lm_head=nn.Linear(8, 11, bias=False),
    )  # fmt: skip
    model.lm_head.weight = model.wte.weight
    return model


def encoder():
    def forward(self, x):
        return self.classifier(self.encoder(self.embed(x)).mean(1))

    layer = nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True)
    return net(
        forward, embed=nn.Embedding(11, 8), classifier=nn.Linear(8, 3),
        encoder=nn.TransformerEncoder(layer, 2, enable_nested_tensor=False),
    )  # fmt: skip


nested_encoder = encoder


def gan():
    def generate(self, z):
        return self.main(self.bn(self.project(z)).reshape(-1, 4, 2, 2))

    generator = net(
        generate,
        project=nn.Linear(6, 16),
        bn=nn.BatchNorm1d(16),
        main=nn.Sequential(
            nn.ConvTranspose2d(4, 4, 2, 2),
            nn.BatchNorm2d(4),
            nn.ReLU(),
            nn.ConvTranspose2d(4, 3, 2, 2),
            nn.Tanh(),
        ),
    )
    critic = nn.Sequential(
        nn.Conv2d(3, 4, 2, 2),
        nn.ReLU(),
        nn.Conv2d(4, 4, 2, 2),
        nn.BatchNorm2d(4),
        nn.Flatten(),
        nn.Linear(16, 1),
    )
    return net(
        lambda self, z: self.discriminator(self.generator(z)),
        generator=generator,
        discriminator=critic,
    )


def inception():
    def branch(size):
        return nn.Sequential(nn.Conv2d(3, 4, size, padding=size // 2), nn.BatchNorm2d(4))

    def forward(self, x):
        return self.fc(torch.cat([self.b1(x), self.b2(x), self.b3(x)], 1).mean((2, 3)))

    return net(forward, b1=branch(1), b2=branch(3), b3=branch(5), fc=nn.Linear(12, 3))


def separable():
    def block():
        return [
            nn.Conv2d(4, 4, 3, padding=1, groups=4),
            nn.Conv2d(4, 4, 1),
            nn.BatchNorm2d(4),
            nn.ReLU(),
        ]

    return nn.Sequential(
        nn.Conv2d(1, 4, 3),
        *block(),
        *block(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4, 3),
    )


def autoencoder():
    def forward(self, x):
        x = self.encoder(x).tanh()
        return self.decoder(self.fc_mu(x) + self.fc_logvar(x).tanh())

    return net(
        forward,
        encoder=nn.Linear(6, 8),
        fc_mu=nn.Linear(8, 4),
        fc_logvar=nn.Linear(8, 4),
        decoder=nn.Linear(4, 6),
    )


def towers():
    """Nothing in its names tells the two apart, and its ports declare them the other way round."""

    def forward(self, x):
        return self.top(self.left(x) * self.right(x).tanh())

    return net(forward, left=nn.Linear(6, 8), right=nn.Linear(6, 8), top=nn.Linear(8, 3))
