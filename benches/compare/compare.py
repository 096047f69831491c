"""Times treewise beside other tools, and prints a table for each task. `cargo xtask compare`."""

import argparse
import platform
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
from tasks import Task, all_tasks

# A child inherits the peak of the process that starts it, so a small one goes between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("", peak * (1 if sys.platform == "darwin" else 1024))
"""
PACKAGES = [
    "treewise",
    "scikit-learn",
    "python-picard",
    "jamica",
    "stepmix",
    "lightgbm",
    "hmmlearn",
    "pyroomacoustics",
    "numpy",
]
ROUNDS = 3


def measure(command: list[str], folder: str) -> tuple[float, float, np.ndarray]:
    """The seconds, the peak bytes and the result of a command that prints those numbers."""
    words = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *command], cwd=folder)
    seconds, *result, peak = map(float, words.split())
    return seconds, peak, np.array(result)


def run(task: Task) -> None:
    data, last = task.data(), {}
    times: dict[str, list[float]] = {name: [] for name in task.contenders}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in data.items():
            np.save(Path(folder, name), values)
        # They take turns, so that a slow spell of the machine falls on all alike.
        for name, command in ROUNDS * list(task.contenders.items()):
            if sum(times[name]) < task.patience:
                last[name] = measure(command, folder)
                times[name].append(last[name][0])
    print(f"\n### {task.name}: {task.title}\n")
    print(f"| Tool | Seconds | Over the first | Peak MB | {task.measure} |")
    print("| --- " * (5 + task.measure.count("|")) + "|")
    medians = [statistics.median(trials) for trials in times.values()]
    for seconds, (name, (_, peak, result)) in zip(medians, last.items(), strict=True):
        figures = f"{seconds:.3g} | {seconds / medians[0]:.3g} | {peak / 1e6:.0f}"
        quality = " | ".join(f"{value:.5g}" for value in np.ravel(task.quality(result, data)))
        print(f"| {name} | {figures} | {quality} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="only the tasks whose names begin so")
    wanted = tuple(parser.parse_args().tasks) or ""
    tasks = [task for task in all_tasks() if task.name.startswith(wanted)]
    if not tasks:
        parser.error(f"the tasks are {', '.join(task.name for task in all_tasks())}")
    print(platform.platform(), *(f"{name} {version(name)}" for name in PACKAGES), sep=", ")
    for task in tasks:
        run(task)


if __name__ == "__main__":
    main()
