//! A model's densities, predictions and scores of encoded rows.

use treewise_hme::{HmeError, Inputs, Observations, Predictive};
use treewise_prepare::{Encoded, Gaps};
use treewise_tca::TcaError;

use super::kinds::Model;
use super::scores::Scores;

/// The inputs of `rows`, with any offsets.
pub fn inputs_of(rows: &Encoded) -> Inputs<'_> {
    rows.offsets()
        .map_or(rows.inputs().into(), |offsets| Inputs::with_offsets(rows.inputs(), offsets))
}

/// The inputs and the targets of `rows`, with any weights.
pub fn observations_of(rows: &Encoded) -> Observations<'_> {
    let unweighted = Observations::new(inputs_of(rows), rows.targets());
    rows.weights().map_or(unweighted, |weights| unweighted.weights(weights))
}

impl Model {
    /// The gaps that the model can take. It refuses the others.
    pub fn gaps(&self) -> Gaps {
        let (inputs, targets) = match (self, self.tree()) {
            (_, Some((_, tree))) => (tree.takes_missing_inputs(), tree.takes_missing_targets()),
            (Self::Mixture(mixture), _) => (false, mixture.takes_missing_values()),
            _ => (false, false),
        };
        Gaps::default().keeping_inputs(inputs).keeping_targets(targets)
    }

    /// All gaps dropped if the user asked for that, and else those that the model can take kept.
    pub(crate) fn gaps_unless(&self, drop_missing: bool) -> Gaps {
        if drop_missing { Gaps::default().dropping(true) } else { self.gaps() }
    }

    /// A tree's distribution of the targets of each of `rows`. A Markov tree's also uses the targets
    /// of the earlier rows.
    pub fn predict<'a>(&'a self, rows: &'a Encoded) -> Result<Predictive<'a>, HmeError> {
        match self {
            Self::Experts { model, .. } => model.predict(inputs_of(rows)),
            Self::Markov { model, .. } => model.predict(observations_of(rows), &rows.lengths()),
            _ => Err(HmeError::Option("only a tree of experts predicts targets")),
        }
    }

    /// The log density of the targets of each of `rows`.
    pub fn log_density(&self, rows: &Encoded) -> Result<Vec<f64>, HmeError> {
        match self {
            Self::Experts { model, .. } => model.log_density(observations_of(rows)),
            Self::Markov { model, .. } => {
                Ok(model.filter(observations_of(rows), &rows.lengths())?.log_density)
            }
            Self::Mixture(mixture) => mixture.log_density(rows.targets()),
            Self::Density(density) => {
                density.log_density(rows.targets()).map_err(|error| match error {
                    TcaError::Data(error) => error.into(),
                    _ => HmeError::Overflow,
                })
            }
            Self::Separation(_) | Self::Room(_) => {
                Err(HmeError::Option("a separation has no density"))
            }
        }
    }

    /// How well the model predicts the targets of `rows`. Those that have none do not count.
    pub fn score(&self, rows: &Encoded) -> Result<Scores, HmeError> {
        self.score_from(rows, 0)
    }

    /// The same for the rows from `first` on. A Markov tree still sees those before.
    #[doc(hidden)]
    pub fn score_from(&self, rows: &Encoded, first: usize) -> Result<Scores, HmeError> {
        let (y, is_markov) = (rows.targets(), matches!(self, Self::Markov { .. }));
        if first > 0 && !is_markov {
            return self.score(&rows.select(first..y.rows())).map_err(|error| match error {
                HmeError::Target { row, value, family } => {
                    HmeError::Target { row: first + row, value, family }
                }
                HmeError::Weight { row, value } => HmeError::Weight { row: first + row, value },
                other => other,
            });
        }
        let each = self.log_density(rows)?;
        let weight = |row: usize| rows.weights().map_or(1.0, |weights| weights[row]);
        if let Some(row) = (0..y.rows()).find(|&row| weight(row) < 0.0) {
            return Err(HmeError::Weight { row, value: weight(row) });
        }
        let counted = (first..y.rows()).filter(|&row| !rows.is_blank(row));
        if counted.clone().all(|row| weight(row) == 0.0) {
            return Err(HmeError::Option("no row to score has a target and a weight; check those"));
        }
        let mean = |value: &dyn Fn(usize) -> Option<f64>| {
            let known = counted
                .clone()
                .filter(|&row| weight(row) > 0.0)
                .filter_map(|row| Some((weight(row), value(row)?)));
            let total: f64 = known.clone().map(|(weight, _)| weight).sum();
            known.map(|(weight, value)| weight / total * value).sum::<f64>()
        };
        let (log_density, rmse) = (mean(&|row| Some(each[row])), Vec::new());
        let mut scores =
            Scores { rows: counted.clone().count(), log_density, rmse, accuracy: None };
        match self.tree() {
            Some((_, tree)) if tree.family().has_classes() => {
                let classes = self.predict(rows)?.likeliest_classes()?;
                scores.accuracy =
                    Some(mean(&|row| Some(f64::from(classes[row] as f64 == y.get(row, 0)))));
            }
            Some(_) => {
                let means = self.predict(rows)?.mean();
                let square = |row, j| {
                    (!y.get(row, j).is_nan()).then(|| (means[(row, j)] - y.get(row, j)).powi(2))
                };
                scores.rmse =
                    (0..y.columns()).map(|j| mean(&|row| square(row, j)).sqrt()).collect();
            }
            None => {}
        }
        Ok(scores)
    }
}
