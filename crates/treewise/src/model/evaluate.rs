//! A model's densities, predictions and scores of encoded rows.

use treewise_hme::internal::Lag;
use treewise_hme::{HmeError, Inputs, Observations, Predictive};
use treewise_joint::JointError;
use treewise_prepare::internal::LaggedInput;
use treewise_prepare::{Design, Encoded, Gaps};
use treewise_tca::TcaError;

use super::kinds::Model;
use super::scores::Scores;

/// The inputs of `rows`, with any offsets, trials and subjects.
pub fn inputs_of(rows: &Encoded) -> Inputs<'_> {
    let inputs = rows
        .offsets()
        .map_or(rows.inputs().into(), |offsets| Inputs::with_offsets(rows.inputs(), offsets));
    let inputs = rows.trials().into_iter().fold(inputs, Inputs::trials);
    rows.subjects().into_iter().fold(inputs, Inputs::subjects)
}

/// The inputs and the targets of `rows`, with any weights and censoring flags.
pub fn observations_of(rows: &Encoded) -> Observations<'_> {
    let data = Observations::new(inputs_of(rows), rows.targets());
    let data = rows.weights().into_iter().fold(data, Observations::weights);
    rows.censored().into_iter().fold(data, Observations::censored)
}

/// The inputs of a model of this `design` that are earlier targets.
pub(crate) fn lags_of(design: &Design) -> Vec<Lag> {
    let lag = |LaggedInput { input, target, delay, class }| Lag { input, target, delay, class };
    design.lagged_inputs().into_iter().map(lag).collect()
}

fn of_components(error: TcaError) -> HmeError {
    match error {
        TcaError::Data(error) => error.into(),
        _ => HmeError::Overflow,
    }
}

impl Model {
    /// The gaps that the model can take. It refuses the others.
    pub fn gaps(&self) -> Gaps {
        let (inputs, targets) = match (self, self.tree()) {
            (_, Some((_, tree))) => (tree.takes_missing_inputs(), tree.takes_missing_targets()),
            (Self::Mixture(mixture), _) => (false, mixture.takes_missing_values()),
            (Self::Table { .. }, _) => (false, true),
            _ => (false, false),
        };
        Gaps::default().keeping_inputs(inputs).keeping_targets(targets)
    }

    /// All gaps dropped if the user asked for that, and else those that the model can take kept.
    pub(crate) fn gaps_unless(&self, drop_missing: bool) -> Gaps {
        if drop_missing { Gaps::default().dropping(true) } else { self.gaps() }
    }

    /// A tree's distribution of the targets of each of `rows`. A Markov tree's also uses the targets
    /// of the earlier rows, and a subject's those of its earlier rows.
    pub fn predict<'a>(&'a self, rows: &'a Encoded) -> Result<Predictive<'a>, HmeError> {
        match self {
            Self::Experts { model, .. } if rows.subjects().is_some() => {
                model.predict_in_turn(observations_of(rows))
            }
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
            Self::Density(density) => density.log_density(rows.targets()).map_err(of_components),
            Self::Table { model, .. } => match model.log_density(rows.targets()) {
                Ok(logs) => Ok(logs.values),
                Err(JointError::Data(error)) => Err(error.into()),
                Err(_) => Err(HmeError::Overflow),
            },
            Self::States(states) => {
                states.log_density(rows.targets(), &[rows.targets().rows()]).map_err(of_components)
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
            return self.score(&rows.select(first..y.rows())).map_err(|mut error| {
                error.row_mut().into_iter().for_each(|row| *row += first);
                error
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
        let Some((_, tree)) = self.tree() else { return Ok(scores) };
        let points = self.predict(rows)?.point();
        let error =
            |row, j| Some(points[(row, j)] - y.get(row, j)).filter(|_| !y.get(row, j).is_nan());
        let root_mean_square = |j| mean(&|row| Some(error(row, j)?.powi(2))).sqrt();
        scores.rmse = self.measured_targets().into_iter().map(root_mean_square).collect();
        let of_classes =
            tree.class_counts().into_iter().enumerate().filter(|&(_, classes)| classes > 0);
        let shares = Vec::from_iter(
            of_classes.map(|(j, _)| mean(&|row| Some(f64::from(error(row, j)? == 0.0)))),
        );
        scores.accuracy =
            (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64);
        Ok(scores)
    }
}
