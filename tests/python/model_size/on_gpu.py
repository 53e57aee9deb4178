"""Runs under the simulated driver: python on_gpu.py SCENE ARGUMENTS. Prints one JSON value."""

import json
import sys
from dataclasses import asdict

import jax
import numpy as np
from real_gpu.models import dense, train

import jaxcheck


def trains(model, batch_size):
    try:
        train(model, batch_size)
    except RuntimeError as error:
        assert "RESOURCE_EXHAUSTED" in str(error)
        return False
    return True


def stats():
    return jax.devices()[0].memory_stats()


def edge(held_mib, batch_size):
    """Trains at the largest batch, and then at a third more, while another array is held."""
    model = dense()
    held = jax.device_put(np.zeros(int(held_mib) << 20, "uint8")).block_until_ready()
    peak = stats()["peak_bytes_in_use"]
    answer = jaxcheck.check_model(model, 4096)
    too_large = jaxcheck.check_model(model, int(batch_size), search=False)
    print("checked", file=sys.stderr, flush=True)
    found = {"fits": too_large.fits, "limit": answer.limit, "text": str(answer)}
    found["allocated"] = stats()["peak_bytes_in_use"] - peak
    found["needed"] = jaxcheck.check_model(model, answer.largest_batch, search=False).needed
    found["at"] = trains(model, answer.largest_batch)
    found["peak"] = stats()["peak_bytes_in_use"] - held.nbytes
    found["above"] = trains(model, answer.largest_batch * 4 // 3)
    after = jaxcheck.check_model(model, answer.largest_batch * 4 // 3, search=False)
    return {**found, "after": [after.fits, after.lower_bound, *after.notes]}


def remedies(batch_size):
    answer = jaxcheck.check_model(dense(), int(batch_size))
    return {"fits": answer.fits, "remedies": list(map(asdict, answer.remedies))}


def follow(remedy):
    import keras

    remedy = json.loads(remedy)
    if remedy["kind"] == "mixed-precision":
        keras.config.set_dtype_policy("mixed_float16")
    model = dense()
    if remedy["steps"]:
        optimizer = keras.optimizers.Adam(gradient_accumulation_steps=remedy["steps"])
        model.compile(optimizer, model.loss, metrics=["accuracy"])
    return {"trains": trains(model, remedy["batch_size"]), "peak": stats()["peak_bytes_in_use"]}


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
