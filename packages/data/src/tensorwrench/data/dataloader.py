"""Count the processors that a DataLoader can use."""

import os

import torch


def get_auto_num_cpus() -> int:
    """Return how many CPUs this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_auto_num_gpus() -> int:
    """Return how many GPUs this process sees."""
    return torch.cuda.device_count()


get_num_gpus_available = get_auto_num_gpus
