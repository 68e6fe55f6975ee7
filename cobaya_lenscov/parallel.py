"""Sharing work, cores and memory among MPI ranks."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import psutil
from threadpoolctl import threadpool_limits

from .errors import LensCovError

T = TypeVar("T")

# Set by MPICH's and Intel's, and by Open MPI's launchers. Slurm binds each rank to its cores.
_RANKS_ON_NODE = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
_RANKS_IN_JOB = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def rank_and_size() -> tuple[int, int]:
    """This process's place among the ranks."""
    world = _world()
    return (0, 1) if world is None else (world.rank, world.size)


def gathered(value: T) -> list[T]:
    """Every rank's value. All ranks must call this."""
    world = _world()
    return [value] if world is None else world.allgather(value)


def abort_other_ranks() -> None:
    """End the whole job after an error, or the other ranks would wait for this one for ever."""
    if rank_and_size()[1] > 1:
        _world().Abort(1)


def _world() -> Any:
    if all(int(os.environ.get(name, 1)) <= 1 for name in _RANKS_IN_JOB):
        return None
    try:
        from mpi4py import MPI
    except ImportError as error:
        raise LensCovError('Running under mpirun needs mpi4py: pip install ".[mpi]".') from error
    return MPI.COMM_WORLD


def own_share(tasks: Sequence[T]) -> Sequence[T]:
    """The tasks that fall to this rank."""
    rank, size = rank_and_size()
    return tasks[rank::size]


def ranks_on_node() -> int:
    """How many ranks share this machine. It makes no collective call, so it cannot hang."""
    return next((int(os.environ[name]) for name in _RANKS_ON_NODE if name in os.environ), 1)


def threads_per_rank() -> int:
    """OMP_NUM_THREADS, or else this rank's share of the cores."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(1, int(chosen))
    cores = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    return max(1, min(allowed, cores // ranks_on_node()))


def check_memory(needed: float, task: str, remedy: str) -> None:
    """Refuse a task that needs more bytes than are free."""
    if needed > (available := psutil.virtual_memory().available):
        raise LensCovError(
            f"{task} needs about {needed / 1e9:.1f} GB, and {available / 1e9:.1f} GB is free. "
            + remedy
        )


def share_cores() -> None:
    """Keep the OpenMP and BLAS libraries loaded so far within this rank's share."""
    if ranks_on_node() > 1:
        threadpool_limits(threads_per_rank())


def serial_environment() -> dict[str, str]:
    """The environment for a child process that uses one core, and is no rank of this job."""
    launcher = ("PMI_", "PMIX_", "OMPI_", "MPI_LOCAL", "HYDRA_", "SLURM_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(launcher)}
    return kept | {"OMP_NUM_THREADS": "1"}


# Starting MPI waits for every rank, so it must happen before any of them holds a lock on the cache.
with suppress(LensCovError):
    _world()
