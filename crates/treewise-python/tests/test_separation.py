import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning

import treewise


def recovered(sources, components):
    """Each source's largest correlation with a component."""
    size = sources.shape[1]
    return np.abs(np.corrcoef(sources.T, components.T)[:size, size:]).max(axis=1)


@pytest.fixture
def series(rng):
    noise = rng.normal(size=(3, 4000))
    sources = np.column_stack(
        [lfilter([1], [1, -a], e) for a, e in zip([0.9, 0, -0.7], noise, strict=True)]
    )
    return sources, sources @ rng.normal(size=(3, 3))


@pytest.mark.parametrize("contrast", ["kde", "kgv", "cumulant"])
def test_each_contrast_groups_the_circle(mixed, contrast):
    sources, x = mixed
    model = treewise.TCA(contrast=contrast).fit(x)
    assert sorted(np.bincount(model.groups_)) == [1, 1, 2]
    assert recovered(sources, model.transform(x))[2:].min() > 0.99
    assert_allclose(model.transform(x), (x - model.mean_) @ model.components_.T, atol=1e-10)
    assert_allclose(model.inverse_transform(model.transform(x)), x)


@pytest.mark.parametrize(
    "model",
    [treewise.TCA(contrast="spectral")]
    + [treewise.ICA(algorithm=name) for name in ("sobi", "tdsep", "pham")],
)
def test_gaussian_series_part_by_their_spectra(series, model):
    sources, x = series
    assert recovered(sources, model.fit_transform(x, lengths=[1500, 2500])).min() > 0.99


@pytest.mark.parametrize("algorithm", ["fastica", "picard", "jade", "infomax", "amica"])
def test_ica_recovers_independent_sources(rng, algorithm):
    sources = rng.laplace(size=(4000, 3))
    components = treewise.ICA(algorithm=algorithm).fit_transform(sources @ rng.normal(size=(3, 3)))
    assert recovered(sources, components).min() > 0.99


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), np.float64, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(np.float32),
        lambda x: x.astype(">i2"),
        lambda x: x.astype(">f8"),
        unaligned,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda x: pd.DataFrame(x).astype("Int64"),
        pl.DataFrame,
    ],
)
def test_the_form_of_an_array_changes_nothing(mixed, form):
    x = np.round(100 * mixed[1])
    assert_allclose(
        treewise.ICA().fit_transform(form(x)), treewise.ICA().fit_transform(x), atol=1e-9
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name(mixed, library):
    frame = library.DataFrame({**dict(zip("abcd", mixed[1].T, strict=True)), "e": 0.0})
    with pytest.warns(treewise.FitWarning, match='"e" is constant'):
        model = treewise.ICA().fit(frame)
    assert_array_equal(model.transform(frame[list("edcba")]), model.transform(frame))
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        model.transform(frame[list("acde")])


def test_weights_are_repeats_and_zeros_end_a_segment(rng, mixed, series):
    x, weights = mixed[1], rng.integers(0, 3, 2000)
    assert_array_equal(
        treewise.ICA().fit(x, sample_weight=weights).components_,
        treewise.ICA().fit(np.repeat(x, weights, axis=0)).components_,
    )
    with pytest.raises(ValueError, match="whole numbers"):
        treewise.ICA().fit(x, sample_weight=weights / 2)

    x, kept = series[1], (np.arange(4000) < 1000) | (np.arange(4000) >= 1200)
    model = treewise.ICA(algorithm="sobi")
    masked = model.fit(x, sample_weight=kept, lengths=[3000, 1000]).components_
    assert_array_equal(masked, model.fit(x[kept], lengths=[1000, 1800, 1000]).components_)


def test_padding_is_left_out_and_spikes_keep_their_rows(mixed):
    x = np.vstack([np.zeros((20, 4)), mixed[1]])
    with pytest.warns(treewise.FitWarning, match="20 rows"):
        assert_array_equal(treewise.ICA().fit(x).mean_, treewise.ICA().fit(mixed[1]).mean_)
    x[700] *= 1000
    with pytest.warns(treewise.FitWarning) as caught:
        treewise.ICA().fit(x)
    assert any(str(found.message).endswith("rows 700") for found in caught)


def test_the_iteration_limit_is_a_convergence_warning(mixed):
    with pytest.warns(ConvergenceWarning):
        assert not treewise.ICA(max_iter=1).fit(mixed[1]).converged_


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (treewise.TCA(contrast="KDE"), "contrast must be one of 'kde'"),
        (treewise.TCA(n_components=-1), "n_components must be a whole number"),
        (treewise.TCA(n_components=9), "rank"),
        (treewise.TCA(width=0.1), "applies only to contrast='spectral'"),
        (treewise.ICA(lags=[1]), "applies only"),
        (treewise.ICA(n_jobs=10**6), "n_jobs"),
        (treewise.GaussianMixture([1, 3]), "range"),
        (treewise.GaussianMixture(subsample=0.5), "subsample"),
    ],
)
def test_a_bad_parameter_is_named(mixed, model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(mixed[1])


def test_masked_values_and_dates_are_not_taken_for_numbers(mixed):
    with pytest.raises(ValueError, match="NaN"):
        treewise.ICA().fit(np.ma.masked_greater(mixed[1], 8))
    frame = pl.DataFrame(mixed[1]).with_columns(day=pl.int_range(2000).cast(pl.Date))
    with pytest.raises(ValueError, match="'day'"):
        treewise.ICA().fit(frame)


def test_band_losses_show_which_rhythm_a_component_holds(rng):
    times = np.arange(4000)[:, None] / 100
    sources = [3, 1] * np.sin(2 * np.pi * times * [2.1, 10.3]) + 0.01 * rng.normal(size=(4000, 2))
    x = sources @ [[1, 1], [1, -1]]
    model = treewise.ICA(rate=100).fit(x)
    losses = model.band_losses(x, [1])
    assert_allclose([losses[1, 4], losses[8, 13]], [[0, 0], [1, 1]], atol=0.01)
    assert model.group_confidence_.shape == (model.groups_.max() + 1,)
    with pytest.raises(ValueError, match="rate"):
        treewise.ICA().fit(x).band_losses(x, [1])
