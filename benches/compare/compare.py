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
PACKAGES = ["treewise", "scikit-learn", "python-picard", "lightgbm", "hmmlearn", "numpy"]
# A contender runs three times, unless it has taken so many seconds.
PATIENCE = 10.0


def measure(command: list[str], folder: str) -> tuple[float, float, np.ndarray]:
    """The median seconds, the peak bytes and the result of a command that prints those numbers."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < PATIENCE:
        launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
        words = subprocess.check_output(launch, cwd=folder).split()
        seconds, *result, peak = map(float, words)
        times.append(seconds)
    return statistics.median(times), peak, np.array(result)


def run(task: Task) -> None:
    print(f"\n### {task.name}: {task.title}\n")
    print(f"| Tool | Seconds | Over the first | Peak MB | {task.measure} |\n" + "| --- " * 5 + "|")
    data, first = task.data(), None
    with tempfile.TemporaryDirectory() as folder:
        for name, values in data.items():
            np.save(Path(folder, name), values)
        for name, command in task.contenders.items():
            seconds, peak, result = measure(command, folder)
            first = first or seconds
            figures = f"{seconds:.3g} | {seconds / first:.3g} | {peak / 1e6:.0f}"
            print(f"| {name} | {figures} | {task.quality(result, data):.5g} |", flush=True)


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
