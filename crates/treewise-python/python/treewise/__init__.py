"""Tree-dependent component analysis and mixtures of experts, as scikit-learn estimators."""

from importlib.metadata import version

from ._checks import FitWarning
from ._density import GaussianMixture, TCADensity
from ._experts import HMEClassifier, HMERegressor
from ._files import load
from ._joint import JointDensity
from ._latent import LatentClasses
from ._markov import HiddenMarkovTree
from ._predictive import Predictive, predict_distribution
from ._report import Report
from ._rooms import ConvolutiveICA
from ._separation import ICA, TCA, match

__all__ = [
    "ICA",
    "TCA",
    "ConvolutiveICA",
    "FitWarning",
    "GaussianMixture",
    "HMEClassifier",
    "HMERegressor",
    "HiddenMarkovTree",
    "JointDensity",
    "LatentClasses",
    "Predictive",
    "Report",
    "TCADensity",
    "load",
    "match",
    "predict_distribution",
]
__version__ = version("treewise")
