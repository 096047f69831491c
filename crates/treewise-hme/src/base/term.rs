//! The names of a model's parameters.

/// What a coefficient stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Term {
    /// The linear predictor where all inputs are zero.
    Intercept,
    /// The slope in this column of the inputs.
    Input(usize),
    /// A Gaussian expert's standard deviation.
    Deviation,
    /// The correlation of a Gaussian expert's noise with that of this earlier target.
    Correlation(usize),
    /// A gamma expert's shape.
    Shape,
    /// Another parameter of an expert's noise, by its name in words, such as "scale".
    Parameter(&'static str),
    /// Under Bayes' gates, the mean of this column of the inputs at an expert.
    InputMean(usize),
    /// The standard deviation of this column of the inputs at an expert.
    InputDeviation(usize),
    /// The log odds that an ordinal target is at most the coefficient's class, where all inputs
    /// are zero. The slopes count against it.
    Threshold,
    /// The probability of the coefficient's class, for one of several targets that have no inputs.
    Probability,
    /// The log odds of an excess zero, where all inputs are zero.
    ZeroIntercept,
    /// The slope of those log odds in this column of the inputs.
    ZeroInput(usize),
}
