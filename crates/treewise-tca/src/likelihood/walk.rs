//! The fitted loudness model, which goes through each row's components in order.

use treewise_core::internal::{Rng, map_items_with};
use treewise_linalg::internal::{dot, inverse, map_rows};

use super::density::hold_finite;
use super::loudness::{USUAL_SIZE, WIDEST, first_link};
use crate::sources::{Mixture, PARAMETERS};
use crate::{Matrix, Samples};

/// The density of some inputs, whose components are `unmixing` times them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LoudnessDensity {
    pub(crate) unmixing: Matrix,
    /// As those of [`Loudness`](super::loudness::Loudness).
    pub(crate) parameters: Vec<f64>,
    mixtures: Vec<Mixture>,
    mixing: Matrix,
    log_det: f64,
}

/// One row's components, one after another.
pub(super) struct Walk<'a> {
    density: &'a LoudnessDensity,
    sizes: Vec<f64>,
}

impl LoudnessDensity {
    /// `None` unless the parts suit each other, and no density could overflow.
    pub(crate) fn new(unmixing: Matrix, parameters: Vec<f64>) -> Option<Self> {
        let size = unmixing.rows();
        let is_sound = size > 0
            && unmixing.columns() == size
            && parameters.len() == size * PARAMETERS + first_link(size)
            && parameters.iter().chain(unmixing.as_slice()).all(|value| value.abs() < 1e20)
            && parameters[..size * PARAMETERS].chunks(3).all(|term| term[2].abs() < 50.0);
        let (mixing, log_det) = is_sound.then(|| inverse(&unmixing))??;
        let mixtures = parameters.chunks(PARAMETERS).take(size).map(Mixture::new).collect();
        Some(Self { unmixing, parameters, mixtures, mixing, log_det })
    }

    pub(crate) fn size(&self) -> usize {
        self.mixtures.len()
    }

    /// The same components, as a density of y where the inputs are `map` times y.
    pub(crate) fn through(&self, map: &Matrix) -> Option<Self> {
        Self::new(&self.unmixing * map, self.parameters.clone())
    }

    /// The free parameters, but for those of W. The shares of each mixture sum to one.
    pub(crate) fn free_parameters(&self) -> usize {
        self.parameters.len() - self.size()
    }

    pub(super) fn walk(&self) -> Walk<'_> {
        Walk { density: self, sizes: Vec::with_capacity(self.size()) }
    }

    /// The log density of each row of `inputs`, less `centre`.
    pub(crate) fn log_densities(&self, inputs: Samples<'_>, centre: &[f64]) -> Vec<f64> {
        let mut components = map_rows(inputs, centre, &self.unmixing);
        let of_row = |walk: &mut Walk<'_>, row: &mut [f64]| {
            hold_finite(row);
            self.log_det + row.iter().map(|&value| walk.observe(value)).sum::<f64>()
        };
        let rows = components.as_mut_slice().chunks_exact_mut(self.size());
        map_items_with(rows, 64, || self.walk(), of_row)
    }

    /// Draws one row of inputs.
    pub(super) fn draw(&self, rng: &mut Rng, inputs: &mut [f64]) {
        let mut walk = self.walk();
        let components = Vec::from_iter((0..self.size()).map(|_| walk.draw(rng)));
        inputs.iter_mut().enumerate().for_each(|(j, x)| *x = dot(self.mixing.row(j), &components));
    }
}

impl Walk<'_> {
    /// The next component's mixture, and the logarithm of its width.
    fn next(&mut self) -> (Mixture, f64) {
        let LoudnessDensity { parameters, mixtures, .. } = self.density;
        if self.sizes.len() == mixtures.len() {
            self.sizes.clear();
        }
        let u = self.sizes.len();
        let sum = dot(&parameters[mixtures.len() * PARAMETERS + first_link(u)..][..u], &self.sizes);
        (mixtures[u], sum / (1.0 + (sum / f64::from(WIDEST)).powi(2)).sqrt())
    }

    fn pass(&mut self, value: f64) {
        self.sizes.push((1.0 + value * value).ln() - f64::from(USUAL_SIZE));
    }

    /// The log density of the next component at `value`. After a row's last comes the next row's first.
    pub(super) fn observe(&mut self, value: f64) -> f64 {
        let (mixture, log_width) = self.next();
        self.pass(value);
        mixture.log_density(value * (-log_width).exp()) - log_width
    }

    /// Draws the next component.
    pub(super) fn draw(&mut self, rng: &mut Rng) -> f64 {
        let (mixture, log_width) = self.next();
        let value = log_width.exp() * mixture.draw(rng);
        self.pass(value);
        value
    }
}

/// The saved form of a [`LoudnessDensity`].
#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct LoudnessRecord {
    unmixing: Vec<Vec<f64>>,
    /// For each component, four terms: a score for its share, a centre and a log inverse width.
    /// Then the links below the diagonal, row by row.
    parameters: Vec<f64>,
}

#[cfg(feature = "serde")]
impl LoudnessRecord {
    pub(crate) fn new(density: &LoudnessDensity) -> Self {
        let unmixing = crate::record::to_rows(&density.unmixing);
        Self { unmixing, parameters: density.parameters.clone() }
    }

    pub(crate) fn into_density(self, size: usize) -> Option<LoudnessDensity> {
        let unmixing = crate::record::from_rows(&self.unmixing, size, size).ok()?;
        LoudnessDensity::new(unmixing, self.parameters)
    }
}
