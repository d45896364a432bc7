"""The processes of one run under torchrun. Without it there is one rank, and nothing is sent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import distributed

T = TypeVar("T")


def rank() -> int:
    return distributed.get_rank() if is_joined() else 0


def count() -> int:
    return distributed.get_world_size() if is_joined() else 1


def is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


@contextmanager
def joined() -> Iterator[None]:
    if is_joined() or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if on_gpu := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def from_first(value: T) -> T:
    """Rank 0's value, on every rank."""
    values: list[Any] = [value]
    if is_joined():
        distributed.broadcast_object_list(values)
    return values[0]


def largest(*values: float) -> list[float]:
    """Each value's maximum over the ranks."""
    if not is_joined():
        return list(values)
    tensor = torch.tensor(values, dtype=torch.float64, device="cuda" if torch.cuda.is_available() else "cpu")
    distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
    return tensor.tolist()
