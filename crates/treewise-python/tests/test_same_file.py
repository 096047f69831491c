"""Rust, the command line and Python make the same model file. xtask/src/cases.rs is Rust's part."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from treewise import (
    ICA,
    TCA,
    ConvolutiveICA,
    GaussianMixture,
    HiddenMarkovTree,
    HMEClassifier,
    HMERegressor,
    JointDensity,
    TCADensity,
    load,
)

pytestmark = pytest.mark.filterwarnings("ignore::treewise.FitWarning")

MINUTES = "fit --target minutes --no-errors"
CASES = {
    "tca": ("mixed", "separate", TCA()),
    "tree": (
        "mixed",
        "separate --structure tree --start jade --stability 2 --seed 5",
        TCA(structure="tree", start="jade", stability=2, random_state=5),
    ),
    "filtered": (
        "mixed",
        "separate --method picard --rate 100 --high-pass 1 --groups 2",
        ICA(algorithm="picard", rate=100, high_pass=1, n_groups=2),
    ),
    "spectral": (
        "mixed",
        "separate --contrast spectral --width 0.05 --sequence sequence",
        TCA(contrast="spectral", width=0.05),
    ),
    "sobi": (
        "mixed",
        "separate --method sobi --lags 1..5 --weights sample_weight",
        ICA(algorithm="sobi", lags=range(1, 6)),
    ),
    "room": (
        "mixed",
        "separate --convolutive --components 2 --window 128 --rate 8000",
        ConvolutiveICA(2, window=128, rate=8000),
    ),
    "density": ("mixed", "density --model chow-liu", TCADensity("chow-liu")),
    "joint": ("mixed", "density", JointDensity()),
    "mixture": (
        "mixed",
        "density --model mixture --gaussians 1..3 --covariance diagonal",
        GaussianMixture(range(1, 4), covariance_type="diag"),
    ),
    "subsample": (
        "mixed",
        "density --model mixture --gaussians 2 --subsample 300 --weights sample_weight",
        GaussianMixture(2, subsample=300),
    ),
    "average": ("deliveries", MINUTES, HMERegressor()),
    "errors": (
        "deliveries",
        "fit --target minutes --experts 2 --gate-inputs km",
        HMERegressor(n_experts=2, gate_inputs=["km"], standard_errors=True),
    ),
    "student": (
        "deliveries",
        f"{MINUTES} --family student --grow --offset offset",
        HMERegressor(family="student", n_experts="grow"),
    ),
    "stopped": (
        "deliveries",
        f"{MINUTES} --depth 2 --early-stopping 0.2",
        HMERegressor(depth=2, early_stopping=0.2),
    ),
    "classes": (
        "deliveries",
        "fit --target vehicle --no-errors --family binomial --experts 2",
        HMEClassifier(n_experts=2),
    ),
    "markov": (
        "returns",
        "fit --target return --no-errors --markov --experts 2 --sequence sequence",
        HiddenMarkovTree(n_experts=2),
    ),
    "lags": (
        "returns",
        "fit --target return --no-errors --markov --experts 2 --lags 1 --stationary",
        HiddenMarkovTree(n_experts=2, lags=1, stationary=True),
    ),
    "censored": (
        "pumps",
        "fit --target months --no-errors --family weibull --censored censored --experts 1",
        HMERegressor(family="weibull", n_experts=1),
    ),
    "subjects": (
        "deliveries",
        f"{MINUTES} --subject subject --gate-inputs none --shared km --experts 2",
        HMERegressor(n_experts=2, gate_inputs=[], shared=["km"]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_three_front_ends_make_one_file(tmp_path, root, command_line, name):
    example, command, estimator = CASES[name]
    words = command.split()
    table = pd.read_csv(root / f"examples/{example}.csv", float_precision="round_trip")
    data, rows = [table], np.arange(len(table))
    if "--target" in words and len(table.columns) > 1:
        data = [table.drop(columns=words[2]), table[words[2]]]
    roles = {"sample_weight": 1 * (rows % 400 > 30), "offset": rows % 3, "sequence": rows // 700}
    roles |= {"censored": 1 * (rows % 5 == 0), "subject": rows // 5}
    roles = {column: values for column, values in roles.items() if column in words}
    table.assign(**roles).to_csv(tmp_path / "table.csv", index=False)
    if "sequence" in roles:
        roles["lengths"] = np.bincount(roles.pop("sequence"))

    estimator.fit(*data, **roles).save(tmp_path / "python.json")
    command_line(words[0], "table.csv", *words[1:], "-o", "command.json")
    rust = subprocess.check_output(
        ["cargo", "xtask", "fit-case", name, tmp_path / "table.csv"], cwd=root
    )
    assert (tmp_path / "python.json").read_bytes() == rust
    assert (tmp_path / "command.json").read_bytes() == rust

    # The file's specification gives the parameters back, so a refit repeats it.
    load(tmp_path / "python.json").fit(*data, **roles).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == rust
