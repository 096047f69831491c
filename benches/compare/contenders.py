"""One tool's fit of the arrays in the current folder. It prints its seconds, and then its result.

Each imports only what it uses, since imports count towards its peak memory.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Outcome = tuple[float, Any]


def load(*names: str) -> list[np.ndarray]:
    return [np.load(f"{name}.npy") for name in names]


def timed(job: Callable[..., Any], *arguments: Any, **options: Any) -> Outcome:
    start = time.perf_counter()
    result = job(*arguments, **options)
    return time.perf_counter() - start, result


def unmixing(model: Any) -> Outcome:
    return timed(model.fit, *load("x"))[0], model.components_


def ica(**options: Any) -> Outcome:
    from treewise import ICA

    return unmixing(ICA(**options))


def tca(**options: Any) -> Outcome:
    from treewise import TCA

    return unmixing(TCA(**options))


def sklearn_ica() -> Outcome:
    from sklearn.decomposition import FastICA

    return unmixing(FastICA(random_state=0))


def picard(**options: Any) -> Outcome:
    import picard

    # Our own default limits.
    limits = {"tol": 1e-6, "max_iter": 1000, **options}
    seconds, (white, turn, _) = timed(picard.picard, load("x")[0].T, random_state=0, **limits)
    return seconds, turn @ white


def density_on_components() -> Outcome:
    from treewise import JointDensity

    seconds, model = timed(JointDensity().fit, *load("x"))
    return seconds, np.append(model.components_, model.score(*load("test_x")))


def jamica() -> Outcome:
    """With its defaults: one model, and 2,000 steps."""
    from jamica import Amica
    from scipy.special import logsumexp
    from scipy.stats import gennorm

    x, test_x = load("x", "test_x")
    seconds, fit = timed(Amica(random_state=0).fit, x.T)
    unmixing = fit.unmixing_matrix_sensor_ * fit.data_scale
    centre = fit.unmixing_matrix_sensor_ @ fit.mean_ + fit.unmixing_matrix_white_ @ fit.c_
    sources = (test_x @ unmixing.T - centre)[:, None]
    terms = np.log(fit.alpha_) + gennorm.logpdf(sources, fit.rho_, fit.mu_, 1 / fit.sbeta_)
    logs = logsumexp(terms, axis=1).sum(axis=1) + np.linalg.slogdet(unmixing)[1]
    return seconds, np.append(unmixing, logs.mean())


def gaussians(model: Any) -> Outcome:
    seconds = timed(model.fit, *load("x"))[0]
    return seconds, np.concatenate([model.weights_, model.means_, model.covariances_], axis=None)


def mixture(**options: Any) -> Outcome:
    from treewise import GaussianMixture

    return gaussians(GaussianMixture(16, n_init=1, tol=1e-4, **options))


def sklearn_mixture() -> Outcome:
    from sklearn.mixture import GaussianMixture

    return gaussians(GaussianMixture(16, tol=1e-4, random_state=0))


def markov(states: int, **options: Any) -> Outcome:
    """The time of a step is that of a longer fit less a shorter, over their difference in steps."""
    from treewise import HiddenMarkovTree

    (x,) = load("x")
    models = [
        HiddenMarkovTree(n_experts=states, n_init=1, tol=0, max_iter=steps, **options)
        for steps in (2, 2, 22)
    ]
    _, short, long = (timed(model.fit, x)[0] for model in models)
    return (long - short) / (models[2].n_iter_ - models[1].n_iter_), models[2].score(x)


def hmm(states: int) -> Outcome:
    from hmmlearn.hmm import GaussianHMM

    # Scaling is the quicker of its two implementations.
    options = {"implementation": "scaling", "tol": -np.inf, "random_state": 0}
    (x,), models = load("x"), [GaussianHMM(states, "full", n_iter=n, **options) for n in (2, 2, 22)]
    _, short, long = (timed(model.fit, x)[0] for model in models)
    return (long - short) / 20, models[2].score(x) / len(x)


def experts(**options: Any) -> Outcome:
    from treewise import HMERegressor

    seconds, model = timed(HMERegressor(**options).fit, *load("x", "y"))
    return seconds, model.log_density(*load("test_x", "test_y"))


def latent_classes(classes: int, starts: int) -> Outcome:
    from treewise import LatentClasses

    model = LatentClasses(n_experts=classes, n_init=starts, ridge=0, tol=1e-7)
    data = load("x", "y") if Path("x.npy").exists() else load("y")
    return timed(model.fit, *data)[0], model.score(*data)


def stepmix(classes: int, starts: int) -> Outcome:
    """The same model by one-step estimation, with the same starts and tolerance."""
    from stepmix.stepmix import StepMix

    (items,), covariates = load("y"), load("x") if Path("x.npy").exists() else []
    # Newton's method is the quicker of its two for the covariates.
    gate = {"structural": "covariate", "structural_params": {"method": "newton-raphson", "lr": 1}}
    model = StepMix(
        n_components=classes,
        measurement="categorical_nan" if np.isnan(items).any() else "categorical",
        n_init=starts,
        abs_tol=1e-7,
        random_state=0,
        progress_bar=0,
        **(gate if covariates else {}),
    )
    return timed(model.fit, items, *covariates)[0], model.score(items, *covariates)


def raw_parts(path: str) -> tuple[Any, int]:
    """A table whose last column is the target, and the number of its rows to fit."""
    import pandas as pd

    table = pd.read_csv(path)
    return table, 3 * len(table) // 4


def raw_table(path: str) -> Outcome:
    from treewise import HMEClassifier, HMERegressor

    table, cut = raw_parts(path)
    x, y = table.iloc[:, :-1], table.iloc[:, -1]
    is_real = y.dtype.kind in "if"
    seconds, model = timed((HMERegressor if is_real else HMEClassifier)().fit, x[:cut], y[:cut])
    error = (model.predict(x[cut:]) - y[cut:]).pow(2).mean() ** 0.5 if is_real else np.nan
    return seconds, [model.log_density(x[cut:], y[cut:]).mean(), error]


def raw_boosting(path: str) -> Outcome:
    import boosting

    table, cut = raw_parts(path)
    x, y = boosting.typed(table.iloc[:, :-1]), table.iloc[:, -1].to_numpy()
    peer = boosting.Regressor() if y.dtype.kind in "if" else boosting.Classifier()
    return timed(peer.fit, x[:cut], y[:cut])[0], peer.scores(x[cut:], y[cut:])


def standard_splits(path: str, count: int) -> Outcome:
    """The means over the splits of Hernández-Lobato and Adams (2015)."""
    from treewise import HMERegressor

    table, state, found = np.loadtxt(path, delimiter=",", skiprows=1), np.random.RandomState(1), []
    for _ in range(count):
        train, test = np.split(table[state.permutation(len(table))], [round(0.9 * len(table))])
        seconds, model = timed(HMERegressor().fit, train[:, :-1], train[:, -1])
        error = np.sqrt(np.mean((model.predict(test[:, :-1]) - test[:, -1]) ** 2))
        found.append([seconds, -model.log_density(test[:, :-1], test[:, -1]).mean(), error])
    seconds, *figures = np.mean(found, axis=0)
    return seconds, figures


def array_boosting() -> Outcome:
    import boosting
    import pandas as pd

    x, y, test_x, test_y = load("x", "y", "test_x", "test_y")
    peer = boosting.Regressor()
    return timed(peer.fit, pd.DataFrame(x), y)[0], peer.scores(pd.DataFrame(test_x), test_y)[0]


def lightgbm_trees() -> Outcome:
    """A hundred trees with its defaults, which also score a tenth of the rows after each."""
    import lightgbm

    x, y = load("x", "y")
    cut = 9 * len(y) // 10
    rows, held = lightgbm.Dataset(x[:cut], y[:cut]), lightgbm.Dataset(x[cut:], y[cut:])
    seconds, model = timed(lightgbm.train, {"verbose": -1}, rows, 100, valid_sets=[held])
    return seconds, model.best_score["valid_0"]["l2"] ** 0.5


def density(**options: Any) -> Outcome:
    from treewise import GaussianMixture, TCADensity

    seconds, model = timed(
        (TCADensity(**options) if options else GaussianMixture()).fit, *load("x")
    )
    return seconds, model.score_samples(*load("test_x"))


def on_table(tool: str, job: str) -> Outcome:
    import joint

    return timed(getattr(joint, f"{tool}_{job}"), *load("x", "test_x", "levels"))


def student() -> Outcome:
    """A multivariate Student t by EM, with the likeliest of some degrees of freedom."""
    from scipy.stats import multivariate_t

    def fitted(x: np.ndarray, freedom: float) -> Any:
        weights = np.ones(len(x))
        for _ in range(30):
            centre = np.average(x, axis=0, weights=weights)
            shape = np.cov(x.T, aweights=weights, bias=True)
            distances = ((x - centre) @ np.linalg.inv(shape) * (x - centre)).sum(axis=1)
            weights = (freedom + x.shape[1]) / (freedom + distances)
        return multivariate_t(centre, shape, freedom)

    x, test_x = load("x", "test_x")
    candidates = (fitted(x, freedom) for freedom in np.geomspace(2, 20, 15))
    seconds, best = timed(max, candidates, key=lambda model: model.logpdf(x).sum())
    return seconds, best.logpdf(test_x)


def convolutive() -> Outcome:
    from treewise import ConvolutiveICA

    return timed(lambda rooms: [ConvolutiveICA().fit_transform(x) for x in rooms], *load("x"))


def acoustics(method: str, window: int) -> Outcome:
    """Fifty iterations of a method of pyroomacoustics, scaled back to the first microphone."""
    from pyroomacoustics import bss
    from scipy.signal import istft, stft

    def sources(x: np.ndarray) -> np.ndarray:
        frames = {"nperseg": window, "noverlap": window * 3 // 4}
        spectra = getattr(bss, method)(stft(x.T, **frames)[2].T, n_iter=50, proj_back=True)
        return istft(spectra.T, **frames)[1].T[: len(x)]

    # ILRMA starts from NumPy's global generator.
    np.random.seed(0)
    return timed(lambda rooms: [sources(x) for x in rooms], *load("x"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seconds, result = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    print(seconds, *np.ravel(result))
