"""Uses written Keras models as their users would, on the backend in KERAS_BACKEND.

The arguments are the folders of `models/to_write.py`'s tagger and segmenter, and one for scratch.
"""

import json
import runpy
import sys

import keras
import numpy as np

tagger, segmenter, scratch = sys.argv[1:]
random, seen = np.random.default_rng(0), {}


def arrays(result):
    return [keras.ops.convert_to_numpy(own) for own in keras.tree.flatten(result)]


def agree(first, second):
    pairs = zip(arrays(first), arrays(second), strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, atol=1e-4) for a, b in pairs)


def refusal(call):
    try:
        call()
    except Exception as error:
        return str(error)
    return ""


def served(model, name):
    import tensorflow as tf

    model.export(f"{scratch}/{name}", verbose=False)
    loaded = tf.saved_model.load(f"{scratch}/{name}")
    return lambda *inputs: loaded.serve(*inputs)


model = runpy.run_path(f"{tagger}/model.py")["load"]()
ids = random.integers(0, 12, (8, 9))
batch = {"ids": ids, "mask": np.ones_like(ids)}
before = model(**batch)
seen["logits"] = arrays(before["logits"])[0].tolist()
seen["takes_a_dict_or_a_list"] = agree(before, model(batch)) and agree(
    before, model.predict([*batch.values()], verbose=0)
)
seen["other_key"] = refusal(lambda: model({**batch, "types": ids}))
seen["drops_out"] = not agree(model(batch, training=True), model(batch, training=True))
seen["updates_statistics"] = not agree(before, model(batch))

watched = model.places.embeddings, model.turn, model.blocks[2].norm.moving_mean
frozen, turn, mean = (own.copy() for own in arrays([own.value for own in watched]))
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(0.02), {"logits": loss})
losses = model.fit(batch, {"logits": ids}, batch_size=3, epochs=6, verbose=0).history["loss"]
seen["learns"] = losses[-1] < 0.8 * losses[0] and not agree(turn, model.turn.value)
seen["fits_in_training_mode"] = not agree(mean, watched[2].value)
seen["stays_frozen"] = agree(frozen, model.places.embeddings.value)

model.save(f"{scratch}/tagger.keras")
again = keras.saving.load_model(f"{scratch}/tagger.keras")
seen["survives_saving"] = agree(model(batch), again(batch))
seen["is_frozen_again"] = len(again.trainable_weights) == len(model.trainable_weights)

load = runpy.run_path(f"{segmenter}/model.py")["load"]
pictures = random.standard_normal((3, 3, 15, 26), "f4")
maps, votes = arrays(load()(pictures))
last, moved = load(channels_last=True), pictures.transpose(0, 2, 3, 1)
seen["votes"] = votes.tolist()
seen["has_channels_last"] = agree((maps.transpose(0, 2, 3, 1), votes), last(moved))
seen["wrong_order"] = refusal(lambda: last(pictures))
last.save(f"{scratch}/last.keras")
seen["keeps_its_order"] = agree(
    last(moved), keras.saving.load_model(f"{scratch}/last.keras")(moved)
)

given = {name: keras.Input([9], dtype="int32") for name in batch}
headed = keras.Model(given, keras.layers.Dense(2)(model(given)["logits"]))
seen["takes_a_new_head"] = headed.predict(batch, verbose=0).shape == (8, 9, 2)
seen["attributes"] = [
    name for name, own in vars(keras.Layer).items() if isinstance(own, property) and name[0] != "_"
]

if keras.config.backend() == "tensorflow":
    serve, long = served(model, "tagger"), np.ones((1, 21), "i4")
    short = [own[:3, :4].astype("i4") for own in batch.values()]
    seen["exports"] = (
        agree(model(short), serve(*short))
        and agree((maps, votes), served(load(), "first")(pictures))
        and agree(last(moved), served(last, "last")(moved))
    )
    seen["too_long_for_the_export"] = refusal(lambda: serve(long, long))
print("RESULT", json.dumps(seen))
