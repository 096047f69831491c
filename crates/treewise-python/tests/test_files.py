"""Model files, pickles, reports and the manual's examples."""

import io
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewise


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (treewise.TCA(), "transform"),
        (treewise.TCADensity(), "score_samples"),
        (treewise.GaussianMixture(2), "score_samples"),
        (treewise.HMERegressor(), "predict"),
        (treewise.HMEClassifier(), "predict"),
        (treewise.HiddenMarkovTree(n_experts=2), "predict"),
    ],
)
def test_a_model_survives_a_file_and_a_pickle_and_has_reports(tmp_path, mixed, model, method):
    sources, x = mixed
    y = {
        "HMERegressor": [sources[:, 2] + sources[::-1, 3]],
        "HMEClassifier": [sources[:, 0] > sources[::-1, 3]],
    }
    data = [x, *y.get(type(model).__name__, [])]
    assert "iframe" not in model._repr_mimebundle_()["text/html"]
    model.fit(*data).save(tmp_path / "model.json")
    for other in (treewise.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert type(other) is type(model)
        assert_array_equal(getattr(other, method)(x), getattr(model, method)(x), strict=True)
    assert "&lt;h2" in model._repr_mimebundle_()["text/html"]
    assert model.report(*data).html.count("<svg") > model.report().html.count("<svg")


def test_every_kept_model_file_opens(root):
    paths = list((root / "tests/models").glob("*.json"))
    assert paths
    for path in paths:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*differences")
            assert "<h1>" in treewise.load(path).report().html


def test_a_bad_file_or_path_is_a_usual_exception(tmp_path, mixed):
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(ValueError, match="not a treewise model"):
        treewise.load(tmp_path / "other.json")
    with pytest.raises(FileNotFoundError, match=r"nowhere.model\.json"):
        treewise.ICA().fit(mixed[1]).save(tmp_path / "nowhere/model.json")


@pytest.mark.parametrize(
    ("target", "kind"), [("minutes", "HMERegressor"), ("vehicle", "HMEClassifier")]
)
def test_the_command_line_fits_and_predicts_alike(tmp_path, root, command_line, target, kind):
    path = root / "examples/deliveries.csv"
    table = pd.read_csv(path)
    ours = getattr(treewise, kind)(n_experts=2).fit(table.drop(columns=target), table[target])
    ours.save(tmp_path / "ours.json")
    command_line("fit", path, "--target", target, "--experts", "2", "-o", "theirs.json")
    written = pd.read_csv(io.BytesIO(command_line("predict", "ours.json", path)))
    assert_allclose(written["log_density"], ours.log_density(table, table[target]))
    theirs = treewise.load(tmp_path / "theirs.json")
    assert_allclose(theirs.log_density(table, table[target]), written["log_density"], atol=1e-6)


def test_a_file_s_sequences_come_from_its_column(tmp_path, command_line, regimes):
    table = pd.DataFrame({"who": np.repeat(["a", "b"], [420, 580]), "level": regimes[0]})
    table.to_csv(tmp_path / "levels.csv", index=False)
    options = ["--target", "level", "--markov", "--experts", "2", "--sequence", "who"]
    command_line("fit", "levels.csv", *options, "-o", "model.json")
    written = pd.read_csv(io.BytesIO(command_line("predict", "model.json", "levels.csv")))
    model = treewise.load(tmp_path / "model.json")
    assert_allclose(model.score_samples(table), written["log_density"])
    assert "<svg" in model.report(table).html


def test_the_manual_s_examples_run(tmp_path, root, monkeypatch):
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(
        r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL
    ):
        exec(code, names)  # noqa: S102
    before, after = (names[name].get_data("Fp1").std() for name in ("raw", "cleaned"))
    assert after < before
    assert (tmp_path / "report.html").exists()
