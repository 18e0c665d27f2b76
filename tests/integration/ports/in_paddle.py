"""The same models, rewritten for Paddle under other names and in other orders."""

import paddle
from paddle import nn

F = nn.functional


def net(forward, **layers):
    module = type("Net", (nn.Layer,), {"forward": forward})()
    for name, layer in layers.items():
        setattr(module, name, layer)
    return module


def attend(q, k, v, heads=2):
    q, k, v = (t.reshape([0, 0, heads, -1]).transpose([0, 2, 1, 3]) for t in (q, k, v))
    weights = F.softmax(paddle.matmul(q, k, transpose_y=True) / q.shape[-1] ** 0.5)
    return (weights @ v).transpose([0, 2, 1, 3]).flatten(2)


def mlp():
    def forward(self, x):
        for layer in (self.stem, *self.hidden):
            x = layer(x).tanh()
        return self.head(x)

    hidden = nn.LayerList([nn.Linear(8, 8) for _ in range(11)])
    return net(forward, head=nn.Linear(8, 3), hidden=hidden, stem=nn.Linear(6, 8))


def _unit(a, b, size=3, padding=0, relu=True):
    def forward(self, x):
        x = self._batch_norm(self._conv(x))
        return F.relu(x) if relu else x

    return net(forward, _conv=nn.Conv2D(a, b, size, padding=padding), _batch_norm=nn.BatchNorm2D(b))


def cnn():
    return net(
        lambda self, x: self.classifier(self.features(x).flatten(1)),
        features=nn.Sequential(_unit(3, 4), _unit(4, 4), nn.MaxPool2D(2)),
        classifier=nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 3)),
    )


def unet():
    def double(a, b):
        return net(
            lambda self, x: self.second(self.first(x)),
            first=_unit(a, b, 3, 1),
            second=_unit(b, b, 3, 1),
        )

    def up(a, b):
        def forward(self, x, skip):
            return self.refine(paddle.concat([self.deconv(x), skip], 1))

        return net(forward, deconv=nn.Conv2DTranspose(a, b, 2, 2), refine=double(a, b))

    def forward(self, x):
        a = self.encoder[0](x)
        b = self.encoder[1](F.max_pool2d(a, 2))
        return self.cls(self.decoder[1](self.decoder[0](self.middle(F.max_pool2d(b, 2)), b), a))

    return net(
        forward, encoder=nn.LayerList([double(3, 4), double(4, 8)]), middle=double(8, 16),
        decoder=nn.LayerList([up(16, 8), up(8, 4)]), cls=nn.Conv2D(4, 2, 1),
    )  # fmt: skip


def tagger(cell=nn.LSTM):
    return net(
        lambda self, x: self.fc(self.encoder(self.emb(x))[0]),
        emb=nn.Embedding(11, 8), encoder=cell(8, 4, 2, direction="bidirect"), fc=nn.Linear(8, 5),
    )  # fmt: skip


def gru_tagger():
    return tagger(nn.GRU)


def transformer():
    def block(self, x):
        y = self.norm1(x)
        x = x + self.wo(attend(self.wq(y), self.wk(y), self.wv(y)))
        return x + self.down(F.relu(self.up(self.norm2(x))))

    def forward(self, ids):
        x = self.tokens(ids) + self.positions(paddle.arange(8))
        for layer in self.layers:
            x = layer(x)
        return paddle.matmul(self.final_norm(x), self.tokens.weight, transpose_y=True)

    blocks = [
        net(
            block,
            **{name: nn.Linear(8, 8) for name in ("wk", "wv", "wq", "wo")},
            up=nn.Linear(8, 16),
            down=nn.Linear(16, 8),
            norm1=nn.LayerNorm(8),
            norm2=nn.LayerNorm(8),
        )
        for _ in range(3)
    ]
    return net(
        forward, positions=nn.Embedding(8, 8), tokens=nn.Embedding(11, 8),
        layers=nn.LayerList(blocks), final_norm=nn.LayerNorm(8),
    )  # fmt: skip


def encoder():
    return net(
        lambda self, x: self.out(self.body(self.table(x)).mean(1)),
        table=nn.Embedding(11, 8),
        body=nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0), 2),
        out=nn.Linear(8, 3),
    )


def gan():
    def generate(self, z):
        x = self.bn0(self.fc(z)).reshape([-1, 4, 2, 2])
        return self.deconv2(F.relu(self.bn1(self.deconv1(x)))).tanh()

    def judge(self, x):
        return self.fc(self.bn(self.conv2(F.relu(self.conv1(x)))).flatten(1))

    return net(
        lambda self, z: self.disc(self.gen(z)),
        disc=net(
            judge,
            conv1=nn.Conv2D(3, 4, 2, 2),
            conv2=nn.Conv2D(4, 4, 2, 2),
            bn=nn.BatchNorm2D(4),
            fc=nn.Linear(16, 1),
        ),
        gen=net(
            generate,
            fc=nn.Linear(6, 16),
            bn0=nn.BatchNorm1D(16),
            deconv1=nn.Conv2DTranspose(4, 4, 2, 2),
            bn1=nn.BatchNorm2D(4),
            deconv2=nn.Conv2DTranspose(4, 3, 2, 2),
        ),
    )


def inception():
    def forward(self, x):
        return self.head(
            paddle.concat([self.point(x), self.small(x), self.wide(x)], 1).mean((2, 3))
        )

    return net(
        forward,
        wide=_unit(3, 4, 5, 2, False),
        point=_unit(3, 4, 1, 0, False),
        small=_unit(3, 4, 3, 1, False),
        head=nn.Linear(12, 3),
    )


def separable():
    def block():
        return net(
            lambda self, x: self.pw(self.dw(x)),
            dw=nn.Conv2D(4, 4, 3, padding=1, groups=4),
            pw=_unit(4, 4, 1),
        )

    return net(
        lambda self, x: self.fc(self.blocks(self.stem(x)).mean((2, 3))),
        stem=nn.Conv2D(1, 4, 3), blocks=nn.Sequential(block(), block()), fc=nn.Linear(4, 3),
    )  # fmt: skip


def autoencoder():
    def forward(self, x):
        x = self.enc(x).tanh()
        return self.dec(self.z_mean(x) + self.z_logvar(x).tanh())

    return net(
        forward,
        enc=nn.Linear(6, 8),
        z_logvar=nn.Linear(8, 4),
        z_mean=nn.Linear(8, 4),
        dec=nn.Linear(4, 6),
    )


def towers():
    def forward(self, x):
        return self.mix(self.item(x) * self.user(x).tanh())

    return net(forward, mix=nn.Linear(8, 3), user=nn.Linear(6, 8), item=nn.Linear(6, 8))
