"""Reads the driver's raw answers with today's parsers, and holds them against libcuda's own."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.facts.smi import parse_gpu, parse_instances, parse_rows, parse_users
from jaxcheck.cuda.visibility import visible_gpus
from jaxcheck.model.snapshot import Gpu

from .record import Answers

GPUS_QUERY, APPS_QUERY = "--query-gpu=", "--query-compute-apps="
TOTAL_SLACK_MIB = 8  # each figure is rounded by itself


def _output(answers: Answers, query: str) -> tuple[str, str]:
    """The fields that were asked for, and the answer."""
    asked = (a for a in answers.smi if a.arguments[0].startswith(query) and a.status == 0)
    return next(((a.arguments[0].removeprefix(query), a.output) for a in asked), ("", ""))


def parsed_gpus(answers: Answers) -> list[Gpu]:
    fields, output = _output(answers, GPUS_QUERY)
    users, listing = parse_users(_output(answers, APPS_QUERY)[1]), _output(answers, "-L")[1]
    gpus = (
        [parse_gpu(row, users) for row in parse_rows(output, fields.split(","))] if fields else []
    )
    return [gpu._replace(mig_instances=parse_instances(listing, gpu.uuid)) for gpu in gpus]


def misreadings(answers: Answers) -> list[str]:
    gpus = parsed_gpus(answers)
    if not gpus:
        answered = any(a.arguments[0].startswith(GPUS_QUERY) for a in answers.smi)
        return ["no GPU is read from nvidia-smi"] if answered and answers.devices else []
    found = [*_about_devices(answers, gpus), *_about_visibility(answers, gpus)]
    listed = [line for line in _output(answers, APPS_QUERY)[1].splitlines() if "," in line]
    if len(listed) != (read := sum(len(gpu.users) for gpu in gpus)):
        found.append(f"nvidia-smi lists {len(listed)} processes, and {read} are read")
    return found


def _about_devices(answers: Answers, gpus: list[Gpu]) -> Iterator[str]:
    for device in answers.devices:
        gpu = next((gpu for gpu in gpus if gpu.uuid == device.uuid), None)
        if any(g.mig for g in ([gpu] if gpu else gpus)):
            continue  # CUDA describes the instance, and nvidia-smi the card
        if gpu is None:
            yield f"CUDA's {device.name} is not among nvidia-smi's GPUs"
            continue
        if gpu.name != device.name:
            yield f"the name is read as {gpu.name}, but CUDA says {device.name}"
        if gpu.capability not in (None, device.capability):
            yield f"the capability is read as {gpu.capability}, but CUDA says {device.capability}"
        total = gpu.total_mib and gpu.total_mib - (gpu.reserved_mib or 0)
        if total and abs(total - device.total_mib) > TOTAL_SLACK_MIB:
            yield f"CUDA's total should be {total} MiB, but is {device.total_mib}"


def _about_visibility(answers: Answers, gpus: list[Gpu]) -> Iterator[str]:
    """By count: CUDA may number the GPUs in another order than nvidia-smi."""
    if not answers.devices:
        return  # the driver does not start, whatever the value
    for answer in answers.inits:
        value, init = answer.visible_devices, answer.init
        expected = len(visible_gpus(value, gpus).gpus)
        if init.code is not None and expected != len(init.uuids):
            yield (
                f"CUDA_VISIBLE_DEVICES={value!r} should show {expected} GPUs, but cuInit answered "
                f"{init.code} and showed {len(init.uuids)}"
            )
