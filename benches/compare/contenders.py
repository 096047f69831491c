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
    from treewise import TCADensity

    seconds, model = timed(TCADensity().fit, *load("x"))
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


def around_means(model: Any, family: str) -> Outcome:
    """Scores a model of the mean, with one variance or shape from a fit that holds a fifth out."""
    from scipy import stats
    from sklearn.base import clone
    from sklearn.model_selection import train_test_split

    x, y, test_x, test_y = load("x", "y", "test_x", "test_y")
    most_x, held_x, most_y, held_y = train_test_split(x, y, test_size=0.2, random_state=0)
    held = clone(model).fit(most_x, most_y).predict(held_x)
    seconds, means = timed(model.fit, x, y)[0], model.predict(test_x)
    if family == "poisson":
        return seconds, stats.poisson.logpmf(test_y, means)
    if family == "gamma":
        shape = stats.gamma.fit(held_y / held, floc=0)[0]
        return seconds, stats.gamma.logpdf(test_y, shape, scale=means / shape)
    return seconds, stats.norm.logpdf(test_y, means, np.sqrt(np.mean((held_y - held) ** 2)))


def perceptron(family: str) -> Outcome:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    is_small, is_real = len(load("y")[0]) < 2000, family == "gaussian"
    network = MLPRegressor(
        hidden_layer_sizes=(64, 64),
        loss="squared_error" if is_real else "poisson",
        batch_size=32 if is_small else 200,
        early_stopping=True,
        n_iter_no_change=50 if is_small else 20,
        max_iter=500,
        random_state=0,
    )
    scaled = TransformedTargetRegressor(network, transformer=StandardScaler(with_mean=is_real))
    return around_means(make_pipeline(StandardScaler(), scaled), family)


def boosting(family: str) -> Outcome:
    import lightgbm
    from sklearn.model_selection import train_test_split

    class Stopped(lightgbm.LGBMRegressor):
        """Chooses the number of rounds on a held-out fifth, and then fits all the rows."""

        def fit(self, x: Any, y: Any) -> Any:
            most_x, held_x, most_y, held_y = train_test_split(x, y, test_size=0.2, random_state=1)
            stop = [lightgbm.early_stopping(50, verbose=False)]
            super().fit(most_x, most_y, eval_set=[(held_x, held_y)], callbacks=stop)
            self.n_estimators = self.best_iteration_
            return super().fit(x, y)

    objective = "regression" if family == "gaussian" else family
    model = Stopped(objective=objective, learning_rate=0.05, n_estimators=3000, verbose=-1)
    return around_means(model, family)


def density(**options: Any) -> Outcome:
    from treewise import GaussianMixture, TCADensity

    seconds, model = timed(
        (TCADensity(**options) if options else GaussianMixture()).fit, *load("x")
    )
    return seconds, model.score_samples(*load("test_x"))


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
