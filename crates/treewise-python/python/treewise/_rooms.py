"""Separation of sounds in rooms."""

import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from . import _native
from ._checks import Data
from ._estimator import Estimator, Question
from ._report import Report

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(eq=False, repr=False)
class ConvolutiveICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Separation of sounds that reach the microphones with delays and echoes.

    Rows are samples in order of time, and columns are microphones. The model suits any later
    recording from the same places, at the same sample rate.

    Parameters
    ----------
    n_components : int, optional
        The number of sources. The default is one for each channel.
    window : int, optional
        The window in samples, which should outlast the echoes. By default it follows from the data.
    high_pass : float, optional
        Fit a copy without the rumble below this frequency. The model applies to unfiltered data.
    low_pass, notch : float, optional
        Fit a copy without what lies above one frequency, or without hum at the other.
    rate : float, optional
        The samples a second. The filters need it, and the summary and the report use it.

    Attributes
    ----------
    components_ : complex ndarray of shape (window_ // 2 + 1, n_components_, n_features_in_)
        The unmixing matrix at each frequency of `numpy.fft.rfftfreq(window_)`.
    delays_ : ndarray of shape (n_components_, n_features_in_)
        The samples by which each source reaches each channel after the first.
    variance_shares_ : ndarray of shape (n_components_,)
        Each source's share of the first channel's variance, in falling order.
    window_ : int
        The window, in samples.
    """

    n_components: int | None = None
    _: KW_ONLY
    window: int | None = None
    high_pass: float | None = None
    low_pass: float | None = None
    notch: float | None = None
    rate: float | None = None

    _task: ClassVar[str] = "separation"

    def _adopt(self, model: _native.Model, facts: dict[str, Any]) -> None:
        super()._adopt(model, facts)
        self.window_: int = facts["window"]
        self.n_components_ = self._n_features_out = facts["sources"]
        self.mean_, self.delays_ = np.array(facts["mean"]), np.array(facts["delays"])
        self.variance_shares_ = np.array(facts["variance_shares"])
        parts = model.estimates()
        gains = [parts[f"real_{k}"] + 1j * parts[f"imaginary_{k}"] for k in range(facts["sources"])]
        self.components_ = np.stack([gain.reshape(-1, len(self.mean_)) for gain in gains], axis=1)

    def _filtered(self, X: Data, lengths: Data, question: Question) -> Data:
        # A filter reaches across Dask's partitions, so the rows are gathered.
        rows = self._table(X).in_segments(lengths)
        return self._asker(question)(self._held(rows))

    def fit(self, X: Data, y: Data = None, *, lengths: Data = None) -> "Self":
        """Fit the rows of `X`. They may be takes of these `lengths`, from the same places."""
        self._fit(self._table(X, is_new=True).in_segments(lengths), None, convolutive=True)
        return self

    def transform(self, X: Data, *, lengths: Data = None) -> Data:
        """Each source as the first channel heard it. No filter reaches from one take to another."""
        return self._filtered(X, lengths, {"transform": None})

    def fit_transform(self, X: Data, y: Data = None, *, lengths: Data = None) -> Data:
        """The sources of the recording that is fitted."""
        return self.fit(X, lengths=lengths).transform(X, lengths=lengths)

    def remove(self, X: Data, components: Sequence[int], *, lengths: Data = None) -> Data:
        """`X` less what each channel heard of these sources."""
        dropped = [operator.index(source) for source in components]
        if any(source < 0 for source in dropped):
            raise ValueError(f"there is no source {min(dropped)}; they count from 0")
        return self._filtered(X, lengths, {"clean": {"components": dropped, "groups": []}})

    def report(self, X: Data = None, *, rate: float | None = None) -> Report:
        """The spectrograms of `X`, at `rate` samples a second, or else the model alone."""
        return self._report(None if X is None else self._table(X), rate)
