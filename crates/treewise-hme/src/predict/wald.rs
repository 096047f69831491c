//! Wald's intervals and tests of a tree's coefficients.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::base::term::Term;
use crate::family::description::GlmErrors;
use crate::predict::coefficients::Coefficient;
use crate::predict::model::Hme;

/// The level of the upper end of a 95% interval.
const UPPER: f64 = 0.975;

/// What an estimate over its standard error is compared with.
pub(super) struct Wald {
    /// A generalised linear model that estimates its dispersion customarily takes Student's t, on the
    /// residual degrees of freedom. All else takes the normal distribution.
    student: Option<StudentsT>,
    /// Half of an interval's width, in standard errors.
    reach: f64,
}

impl Wald {
    pub(super) fn of(model: &Hme) -> Self {
        let scaling = &model.scaling;
        let has_dispersion = model.node_count() == 1
            && scaling.description(0).glm_errors != GlmErrors::Observed
            && !(scaling.structure.is_separate() || scaling.nodes().has_hidden_values);
        let freedom = model.summary.score.rows - (1 + scaling.expert_inputs.len()) as f64;
        let student = StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| has_dispersion);
        let normal = Normal::standard().inverse_cdf(UPPER);
        // The inverse loses digits at many degrees of freedom, where Fisher's expansion has them all.
        let reach = match student {
            Some(_) if freedom > 1e4 => normal + (normal.powi(3) + normal) / (4.0 * freedom),
            Some(student) => student.inverse_cdf(UPPER),
            None => normal,
        };
        Self { student, reach }
    }

    fn p_value(&self, ratio: f64) -> f64 {
        2.0 * self.student.map_or(Normal::standard().sf(ratio), |student| student.sf(ratio))
    }

    /// The `coefficient` with its interval and its p-value. An estimate that has bounds gets its
    /// interval on a scale that has none, so that the ends stay within them.
    pub(super) fn completed(&self, coefficient: Coefficient) -> Coefficient {
        let Coefficient { estimate, standard_error, term, .. } = coefficient;
        let Some(error) = standard_error.filter(|&error| error > 0.0) else { return coefficient };
        let around =
            |centre: f64, error: f64| [-1.0, 1.0].map(|side| centre + side * self.reach * error);
        let (interval, ratio) = match term {
            Term::Deviation | Term::Shape | Term::Parameter(_) | Term::InputDeviation(_) => {
                (around(estimate.ln(), error / estimate).map(f64::exp), None)
            }
            Term::Probability => {
                let (odds, slope) = (estimate / (1.0 - estimate), estimate * (1.0 - estimate));
                (around(odds.ln(), error / slope).map(|end| 1.0 / (1.0 + (-end).exp())), None)
            }
            Term::Correlation(_) => {
                let (fisher, error) = (estimate.atanh(), error / (1.0 - estimate * estimate));
                (around(fisher, error).map(f64::tanh), Some(fisher / error))
            }
            Term::Intercept
            | Term::Input(_)
            | Term::InputMean(_)
            | Term::Threshold
            | Term::ZeroIntercept
            | Term::ZeroInput(_) => (around(estimate, error), Some(estimate / error)),
        };
        Coefficient {
            interval: Some(interval).filter(|[lower, upper]| lower <= upper),
            p_value: ratio.filter(|ratio| !ratio.is_nan()).map(|ratio| self.p_value(ratio.abs())),
            ..coefficient
        }
    }
}
