import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def mixed(rng):
    """Two sources on a circle and two free ones, with their mixture."""
    angle = rng.uniform(0, 2 * np.pi, 2000)
    free = [rng.laplace(size=2000), rng.uniform(-1, 1, 2000)]
    sources = np.column_stack([np.sin(angle), np.cos(angle), *free])
    return sources, sources @ rng.normal(size=(4, 4)) + 5


@pytest.fixture
def bent(rng):
    """A target of |x0| + x1 with noise of deviation 0.2."""
    x = rng.normal(size=(1500, 2))
    return x, np.abs(x[:, 0]) + x[:, 1] + 0.2 * rng.normal(size=1500)


@pytest.fixture
def regimes(rng):
    """A series whose level changes every 50 rows, and its states."""
    states = np.arange(1000) // 50 % 2
    return 4.0 * states + rng.normal(size=1000), states


@pytest.fixture
def command_line(tmp_path):
    def run(*words):
        cargo = ["cargo", "run", "--quiet", "--release", "--manifest-path", ROOT / "Cargo.toml"]
        command = [*cargo, "--package", "treewise-cli", "--", *words]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    return run
