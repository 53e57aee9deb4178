"""Runs under the simulated driver: python on_gpu.py SCENE ARGUMENTS. Prints one JSON value."""

import json
import os
import re
import sys
from dataclasses import asdict

import keras
import numpy as np
from real_gpu.models import STEPS, dense, train

import jaxcheck


def trains(model, batch_size):
    try:
        train(model, batch_size)
    except Exception as error:
        assert re.search("RESOURCE_EXHAUSTED|[Oo]ut of memory|OOM", str(error)), error
        return False
    return True


def peak():
    """As the backend's own allocator counts it."""
    backend = sys.modules[keras.config.backend()]
    if backend.__name__ == "torch":
        return backend.cuda.max_memory_allocated()
    if backend.__name__ == "tensorflow":
        return backend.config.experimental.get_memory_info("GPU:0")["peak"]
    return backend.devices()[0].memory_stats()["peak_bytes_in_use"]


def edge(held_mib, batch_size):
    """Trains at the largest batch, and then at a third more, while another array is held."""
    model = dense()
    held = keras.ops.convert_to_tensor(np.zeros(int(held_mib) << 20, "uint8"))
    keras.ops.convert_to_numpy(held)
    before = peak()
    x = np.broadcast_to(np.float32(0), (STEPS * 32768, 512))  # TensorFlow copies it to the GPU
    answer = jaxcheck.check_model(model, 4096, x)
    too_large = jaxcheck.check_model(model, int(batch_size), search=False)
    print("checked", file=sys.stderr, flush=True)
    found = {
        "largest": answer.largest_batch,
        "fits": too_large.fits,
        "limit": answer.limit,
        "text": str(answer),
    }
    found["allocated"] = peak() - before
    x = x[: STEPS * answer.largest_batch]
    found["needed"] = jaxcheck.check_model(model, answer.largest_batch, x, search=False).needed
    found["at"] = trains(model, answer.largest_batch)
    found["peak"] = peak() - (int(held_mib) << 20)
    found["above"] = trains(model, answer.largest_batch * 4 // 3)
    after = jaxcheck.check_model(model, answer.largest_batch * 4 // 3, search=False)
    return {**found, "after": [after.fits, after.lower_bound, *after.notes]}


def remedies(batch_size):
    answer = jaxcheck.check_model(dense(), int(batch_size))
    return {"fits": answer.fits, "remedies": list(map(asdict, answer.remedies))}


def follow(remedy):
    remedy = json.loads(remedy)
    if remedy["kind"] == "mixed-precision":
        keras.config.set_dtype_policy("mixed_float16")
    model = dense()
    if remedy["steps"]:
        optimizer = keras.optimizers.Adam(gradient_accumulation_steps=remedy["steps"])
        model.compile(optimizer, model.loss, metrics=["accuracy"])
    return {"trains": trains(model, remedy["batch_size"]), "peak": peak()}


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
os._exit(0)  # after it has run out of memory, TensorFlow aborts as it ends
