"""Cases that need real Keras. One child runs many of them, since Keras is slow to import.

python in_keras.py PREFIX... runs the functions whose names start so, and prints the failures.
"""

import contextlib
import random
import sys
import traceback
from unittest import mock

import keras
import numpy as np
from keras import layers

import jaxcheck
from jaxcheck.model_size import check, remedies, room
from jaxcheck.model_size.ram import Ram
from jaxcheck.model_size.samples import data_of, with_inputs
from jaxcheck.model_size.step import Variant

MIB = 1 << 20
SPARSE = "sparse_categorical_crossentropy"
BACKEND = keras.config.backend()
Step = check._STEPS[BACKEND]


def compiled(model, loss="mse", optimizer="adam", **options):
    model.compile(optimizer, loss, **options)
    return model


def stack(shape, *parts, dtype=None):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *parts])


def wide(loss="mse", **options):
    return compiled(stack((1024,), layers.Dense(1024, use_bias=False)), loss, **options)


def rows(*shape, dtype="float64"):
    """An array of any size, in one element's memory."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def once(*arguments, **keywords):
    return jaxcheck.check_model(*arguments, search=False, **keywords)


def with_ram(mib):
    return mock.patch.object(room, "available_ram", lambda: Ram(mib * MIB))


def cannot_tell(answer, words):
    assert answer.fits is None and words in answer.reason, answer
    assert answer.lower_bound and answer.largest_batch is None


@contextlib.contextmanager
def misuse(*words):
    try:
        yield
    except jaxcheck.UsageError as error:
        assert all(word in str(error) for word in words), error
    else:
        raise AssertionError(f"no error about {words}")


class Noisy(keras.Model):
    """Makes layers and draws random numbers only when it is built."""

    def build(self, shape):
        self.scale = random.random() + np.random.rand()
        self.parts = [layers.Dense(8), layers.BatchNormalization(), layers.Dropout(0.5)]

    def call(self, x, training=False):
        x = self.parts[1](self.parts[0](x), training=training)
        return self.parts[2](x, training=training) * self.scale


def any_a_seeded_run_is_the_same_with_checks_between_its_steps():
    def run(between):
        keras.utils.clear_session()
        keras.utils.set_random_seed(1)
        x, y = np.random.rand(16, 4), np.random.rand(16, 8)
        model = compiled(Noisy(), optimizer="nadam", metrics=["mae"])
        for _ in range(2):
            before = (model.built, model.optimizer.built, model.train_function, set(vars(model)))
            between(model, x, y)
            after = (model.built, model.optimizer.built, model.train_function, set(vars(model)))
            assert before == after
            losses = model.fit(x, y, batch_size=8, verbose=0).history["loss"]
        variables = (*model.variables, *model.optimizer.variables, *model.metrics_variables)
        values = [(v.path, v.numpy().tolist()) for v in variables]
        return values, float(losses[0]), layers.Dense(1).name, random.random(), np.random.rand()

    def checks(model, x, y):
        assert once(model, 8, x, y).fits
        step = Step(model, data_of(x, y), None)
        step.footprint(8, Variant(change=remedies.mix_precision))
        with misuse("(16, 3)", "(samples, 8)"):
            once(model, 8, x, rows(16, 3))

    assert run(checks) == run(lambda *_: None)


def any_an_interrupt_leaves_the_model_as_it_was():
    model = wide()
    interrupt = mock.patch.object(model, "compute_metrics", side_effect=KeyboardInterrupt)
    with interrupt, contextlib.suppress(KeyboardInterrupt):
        once(model)
        raise AssertionError("it was not interrupted")
    assert not model.optimizer.built and len(model.optimizer.variables) == 2
    assert model.train_function is None


def any_a_model_of_terabytes_is_never_allocated():
    model = compiled(keras.Sequential([layers.Dense(1 << 20, use_bias=False)]))
    answer = jaxcheck.check_model(model, 32, rows(10**6, 1 << 20))
    assert (answer.fits, answer.largest_batch, answer.remedies) == (False, 0, ())
    assert answer.weights == 4 << 40 and 0 < answer.optimizer - (8 << 40) < 100
    assert not model.built and not model.layers[0].weights


def any_a_batch_too_large_to_compile_does_not_fit():
    answer = jaxcheck.check_model(wide(), 2**31 - 1)
    assert answer.fits is False and answer.lower_bound and answer.largest_batch > 1000, answer


def any_state_counts_once_and_frozen_weights_have_no_slots():
    model = stack((4096,), *(layers.Dense(4096, use_bias=False) for _ in range(4)))
    for layer in model.layers[:3]:
        layer.trainable = False
    answer = once(compiled(model), 1)
    assert (answer.weights, answer.optimizer // MIB) == (256 * MIB, 128)
    assert 0 < answer.working < 512 * MIB  # a second copy of the state would be 384 more


def any_targets_follow_from_the_losses():
    a, b = keras.Input((7,), dtype="int32", name="a"), keras.Input((3,), name="b")
    words = layers.Dense(50, name="words")(layers.Embedding(50, 4)(a))
    score = layers.Dense(2, name="score")(b)
    x = {"a": rows(5, 7, dtype="int32"), "b": rows(5, 3)}
    y = {"words": rows(5, 7, dtype="int64"), "score": rows(5, 2)}
    losses = {"words": keras.losses.SparseCategoricalCrossentropy(), "score": "mse"}
    listed = compiled(keras.Model([a, b], [words, score]), losses)
    named = compiled(keras.Model({"a": a, "b": b}, {"words": words, "score": score}), losses)
    for model, data in ((listed, (list(x.values()), list(y.values()))), (named, (x, y))):
        given = once(model, 64, *data)
        assert given.fits and abs(once(model, 64).needed - given.needed) < 1 << 15


def any_what_the_model_leaves_open_is_asked_for():
    cannot_tell(once(compiled(stack((None, 3), layers.Dense(1)))), "(samples, any, 3)")
    cannot_tell(once(compiled(Noisy())), "Give arrays as `x`")
    own_loss = wide(lambda y, output: keras.ops.mean(output - y, -1))
    cannot_tell(once(own_loss), "Give `y`")
    assert once(own_loss, y=rows(9, 1)).fits


def jax_what_is_not_compiled_gets_a_bound_with_its_activations():
    parts = [layers.Conv2D(64, 1), layers.ReLU(), stack((32, 32, 64), layers.Dense(1))]
    zooming = compiled(stack((32, 32, 3), layers.RandomZoom(0.1), *parts))
    answer = once(zooming, 1024)
    cannot_tell(answer, "RandomZoom")
    assert answer.working >= (3 + 3) * 4 * MIB + 256 * MIB
    assert once(zooming, 10**8).fits is False
    cannot_tell(once(zooming, 8, rows(9, 32, 32, 3)), "RandomZoom")
    with misuse("(9, 32, 32, 4)", "(samples, 32, 32, 3)"):
        once(zooming, 8, rows(9, 32, 32, 4))
    eager = once(wide(run_eagerly=True))
    cannot_tell(eager, "run_eagerly")
    assert eager.needed // MIB == 12


def any_the_figure_never_falls_as_the_batch_grows():
    model = compiled(stack((64, 64, 3), layers.Conv2D(64, 3), layers.Conv2D(1, 3)))
    with with_ram(1000):
        answers = [once(model, size) for size in (8, 17920, 21000, 22000, 10**5, 2**31 - 1)]
    needed = [answer.needed for answer in answers]
    assert needed == sorted(needed) and [a.fits for a in answers] == [True] + [False] * 5, needed
    assert needed[4] > 10**5 * 62 * 62 * 64 * 4 and answers[4].lower_bound


def any_data_that_cannot_train_is_refused():
    model = compiled(stack((4,), layers.Dense(3, "softmax")), SPARSE)
    with misuse("`x` has the shape (9, 5)", "the model takes (samples, 4)"):
        once(model, 8, rows(9, 5))
    with misuse("`x` has the shape (9, 2, 2)", "(samples, 4)"):
        once(model, 8, rows(9, 2, 2), rows(9))
    with misuse("`y` has the shape (9, 3)", "the model takes (samples)"):
        once(model, 8, rows(9, 4), rows(9, 3))
    pair = [keras.Input((4,)), keras.Input((4,))]
    with misuse("(9, 4)", "[(samples, 4), (samples, 4)]"):
        once(compiled(keras.Model(pair, layers.Add()(pair))), 8, rows(9, 4))
    with misuse("one row for each sample", "(9, 4)", "(8)"):
        once(model, 8, rows(9, 4), rows(8))
    with misuse("of text" if BACKEND == "tensorflow" else "text only on TensorFlow"):
        once(model, 8, np.array(["a", "b"]))
    with misuse("(9, 5)", "(samples, 1024)"):
        once(wide(run_eagerly=True), 8, rows(9, 5))
    subclassed = compiled(Noisy())
    subclassed(np.zeros((2, 4)))
    with misuse("(9, 5)", "expected axis -1 of input shape to have value 4"):
        once(subclassed, 8, rows(9, 5), rows(9, 8))
    assert once(model, 8, rows(9, 4), rows(9, 1)).fits


def any_the_copy_of_the_data_counts():
    few, many = (once(wide(), 8, rows(n, 1024), rows(n, 1024)) for n in (8, 8 + 2**17))
    assert many.needed - few.needed == (2048 if BACKEND == "tensorflow" else 1024) * MIB


def any_a_recurrent_layer_keeps_every_step():
    def needed(length):
        model = compiled(stack((length, 8), layers.LSTM(256), layers.Dense(1)))
        return once(model, 1024).needed

    assert 5 * 10 * MIB < needed(20) - needed(10) < 30 * 10 * MIB  # a state is 1 MiB


def any_a_model_with_a_fixed_batch_is_answered():
    inputs = keras.Input(batch_shape=(16, 5, 2))
    model = compiled(keras.Model(inputs, layers.GRU(3, stateful=BACKEND != "torch")(inputs)))
    assert once(model, 16).fits


def any_a_pydataset_is_not_drawn_from():
    drawn = []

    class Batches(keras.utils.PyDataset):
        batch_size = 2

        def __getitem__(self, index):
            drawn.append(index)
            return rows(2, 1024), rows(2, 1024)

    answer = once(wide(), 64, Batches())
    assert answer.needed == once(wide(), 64).needed and "batch size, which is 2" in str(answer)
    assert once(wide(), None, Batches()).batch_size == 2
    assert "has 2 rows" in str(once(wide(), 64, rows(2, 1024)))
    with misuse("Leave `y` out"):
        once(wide(), 64, Batches(), rows(2, 1))
    del Batches.batch_size
    assert "Give `batch_size`" in once(wide(), None, Batches()).reason
    assert drawn == []


def any_misuse():
    for size in (0, 2.5, float("nan"), float("inf"), "32", True):
        with misuse("whole number"):
            once(wide(), size)
    with misuse("compile()"):
        once(stack((1,), layers.Dense(1)))
    with misuse("Keras 3 model"):
        once(layers.Dense(1))
    with misuse("generator"):
        once(wide(), x=(batch for batch in ()))


def jax_stacked_steps_hold_their_batches():
    one, four = once(wide(), 1024), once(wide(steps_per_execution=4), 1024)
    stacks = "PartialBatchList" in dir(keras.src.trainers.data_adapters.data_adapter_utils)
    assert four.working - one.working >= 2 * 3 * 8 * MIB if stacks else four.needed == one.needed


def any_remedies_need_what_a_model_made_that_way_needs():
    steps = []
    with with_ram(1000):
        answer = jaxcheck.check_model(wide(), 65536, progress=steps.append)
        (remedy,) = answer.remedies
        optimizer = keras.optimizers.Adam(gradient_accumulation_steps=remedy.steps)
        again = once(wide(optimizer=optimizer), remedy.batch_size)
        assert once(wide(), answer.largest_batch).fits
    assert answer.fits is False and remedy.steps * remedy.batch_size == 65536, answer
    assert len(steps) <= 9, steps
    assert again.fits and (again.needed, again.optimizer // MIB) == (remedy.needed, 12)
    model = wide()
    step = Step(model, with_inputs(data_of(None, None), model), None)
    mixed = step.footprint(512, Variant(change=remedies.mix_precision))
    keras.config.set_dtype_policy("mixed_float16")
    made_so = wide()
    keras.config.set_dtype_policy("float32")
    assert once(made_so, 512).needed == mixed.total != once(model, 512).needed


def jax_changed_internals_give_the_lower_bound():
    with mock.patch.object(keras.Model, "_symbolic_build", None):
        answer = once(wide(), 8, rows(8, 1024), rows(8, 1024))
    cannot_tell(answer, "TypeError")
    assert (answer.weights, answer.optimizer // MIB) == (4 * MIB, 8)


def jax_a_distribution_is_not_judged():
    model = wide()
    with keras.distribution.DataParallel().scope():
        cannot_tell(once(model), "several devices")


def jax_after_a_fit_that_died():
    model = wide()
    healthy = once(model)
    model.train_function = mock.Mock(side_effect=MemoryError)
    with contextlib.suppress(Exception):
        model.fit(rows(4, 1024), rows(4, 1024), verbose=0)
    answer = once(model)
    assert answer.needed == healthy.needed and answer.notes == (check._LOST_WEIGHTS,)
    assert healthy.notes == ()


def any_a_trained_model_needs_the_same():
    model = wide()
    before = once(model)
    model.fit(rows(4, 1024), rows(4, 1024), verbose=0)
    assert before.fits and abs(once(model).needed - before.needed) < MIB
    with with_ram(2):
        answer = jaxcheck.check_model(
            compiled(keras.Sequential([layers.Dense(2**18)])), 1, rows(1, 2**12)
        )
    assert (answer.fits, answer.largest_batch) == (False, 0)


def torch_a_wrapped_module_gets_no_gradient():
    import torch

    module = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
    weight = module[0].weight
    model = compiled(stack((4,), layers.TorchModuleWrapper(module)))
    count = int(module[1].num_batches_tracked)
    assert once(model, 8, rows(8, 4)).fits
    assert module[0].weight is weight and weight.grad is None
    assert int(module[1].num_batches_tracked) == count


def torch_a_size_that_depends_on_the_data_is_not_guessed():
    cut = layers.Lambda(lambda x: x[:, : int(x.int().max())].sum(1, True), output_shape=(1,))
    cannot_tell(once(compiled(stack((9,), layers.Dense(9), cut))), "depends on the values")


def tensorflow_text_goes_into_the_model():
    def reading(**options):
        words = layers.TextVectorization(vocabulary=[f"w{n}" for n in range(1000)], **options)
        is_bag = "output_mode" in options
        middle = [] if is_bag else [layers.Embedding(1002, 256), layers.GlobalMaxPooling1D()]
        return compiled(stack((1,), words, *middle, layers.Dense(1), dtype="string"))

    text = np.array([["w1 w2"], ["w3"]])
    answer = once(reading(output_sequence_length=256), 1024, text, rows(2))
    assert answer.fits and answer.working > 256 * MIB
    assert once(reading(output_mode="multi_hot"), 2**17, text[:, 0]).working > 500 * MIB
    cannot_tell(once(reading(), 1024, text), "output_sequence_length")


def tensorflow_a_checked_model_can_still_be_saved():
    import tempfile

    import tensorflow as tf

    model = compiled(Noisy(), metrics=["mae"])
    assert once(model, 8, rows(8, 4), rows(8, 8)).fits
    model.fit(rows(8, 4), rows(8, 8), verbose=0)
    with tempfile.TemporaryDirectory() as folder:
        names = tf.train.list_variables(tf.train.Checkpoint(model).save(f"{folder}/model"))
    assert (
        sum("optimizer/_variables" in name for name, _ in names)
        == len(model.optimizer.variables) - 2
    )


def tensorflow_a_compiled_step_is_planned_by_xla():
    model = wide(jit_compile=True)
    small, large = once(model, 1), once(model, 8192)
    assert small.fits and 3 * 32 * MIB < large.working - small.working < 8 * 32 * MIB
    assert not model.optimizer.built


def tensorflow_a_dataset_gives_its_shapes():
    import tensorflow as tf

    pairs = tf.data.Dataset.from_tensor_slices((rows(4, 9, 3), rows(4, dtype="int32"))).batch(2)
    data = data_of(pairs, None)
    assert (data.x.shape, data.x.dtype, data.y.dtype) == ((None, 9, 3), "float64", "int32")
    assert data.rows == data_of(pairs.map(lambda *pair: pair).prefetch(1), None).rows == 2
    windows = keras.utils.timeseries_dataset_from_array(rows(9, 3), rows(9), 5, batch_size=4)
    model = keras.Sequential([keras.Input((5, 3)), keras.layers.Dense(1)])
    data = with_inputs(data_of(windows, None), model)
    assert (data.rows, data.x.shape[1:]) == (4, (5, 3))


if __name__ == "__main__":
    cases = [case for name, case in list(globals().items()) if name.startswith(tuple(sys.argv[1:]))]
    failed = 0
    for case in cases:
        try:
            case()
        except Exception:
            failed += 1
            traceback.print_exc(file=sys.stdout)
    sys.exit(failed or not cases)
