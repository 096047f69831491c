//! Components that share their loudness: each has a density of its own, whose width follows the
//! sizes of the components before it.
//!
//! With hᵥ = ln(1 + sᵥ²) - its usual value, the log width of component u is Σ Bᵤᵥ hᵥ over v < u,
//! held softly within bounds. So the density is exact, and so are draws from it.

use treewise_linalg::internal::{
    Isa, Lanes, Signals, Simd, add_combinations, add_inner_products, dispatch, dot,
};

use crate::sources::{Adaptive, InverseHessian, Mixture, PARAMETERS, Pass, SourceModel};

/// The usual value of ln(1 + s²), for components at the size that a fit gives them.
pub(super) const USUAL_SIZE: f32 = 0.35;
/// No log width passes this, so one wild component cannot blow up those after it.
pub(super) const WIDEST: f32 = 5.0;
/// Components whose links are one matrix product. Later panels read more of the others.
const PANEL: usize = 12;

/// The model of so many components. Its parameters are each component's mixture, and then the
/// links B below the diagonal, row by row.
pub(super) struct Loudness {
    pub(super) sources: Adaptive,
    /// The precision of each link, for each row of the data.
    pub(super) ridge: f64,
}

/// Where the links of component `u` begin, among all the links.
pub(super) fn first_link(u: usize) -> usize {
    u * u.saturating_sub(1) / 2
}

#[inline(always)]
fn write_sizes<S: Simd>(simd: S, values: &[f32], sizes: &mut [f32]) {
    for at in (0..values.len()).step_by(Lanes::<S>::WIDTH) {
        let value = Lanes::load(simd, values, at);
        (value.mul_add(value, 1.0).ln() - USUAL_SIZE).store(sizes, at);
    }
}

/// What one component's pass holds for each sample.
struct Scaled<'a> {
    /// The component over its width.
    values: &'a mut [f32],
    inverse_widths: &'a mut [f32],
    /// First the sum of the links, then the log width's derivative in that sum, and at last the
    /// weighted log density's.
    sums: &'a mut [f32],
}

impl Scaled<'_> {
    #[inline(always)]
    fn divide<S: Simd>(&mut self, simd: S, component: &[f32], logs: &mut [f32]) {
        for at in (0..component.len()).step_by(Lanes::<S>::WIDTH) {
            let sum = Lanes::load(simd, self.sums, at);
            let damping = (sum * sum).mul_add(1.0 / (WIDEST * WIDEST), 1.0).sqrt().recip();
            let log_inverse = sum * damping * -1.0;
            let inverse = log_inverse.exp();
            (Lanes::load(simd, logs, at) + log_inverse).store(logs, at);
            (Lanes::load(simd, component, at) * inverse).store(self.values, at);
            inverse.store(self.inverse_widths, at);
            (damping * damping * damping).store(self.sums, at);
        }
    }

    /// Takes the `scores` from the scaled values back to the component and to the sum of its links.
    #[inline(always)]
    fn differentiate<S: Simd>(&mut self, simd: S, weights: &[f32], scores: &mut [f32]) {
        for at in (0..scores.len()).step_by(Lanes::<S>::WIDTH) {
            let [score, weight, value, slope] =
                [&*scores, weights, self.values, self.sums].map(|row| Lanes::load(simd, row, at));
            (score.mul_add(value, weight) * slope * -1.0).store(self.sums, at);
            (score * Lanes::load(simd, self.inverse_widths, at)).store(scores, at);
        }
    }
}

/// Adds the part of the `scores` that goes through the sizes, whose own scores are `of_sizes`.
#[inline(always)]
fn add_through_sizes<S: Simd>(simd: S, values: &[f32], of_sizes: &[f32], scores: &mut [f32]) {
    for at in (0..values.len()).step_by(Lanes::<S>::WIDTH) {
        let value = Lanes::load(simd, values, at);
        let slope = value * 2.0 / value.mul_add(value, 1.0);
        Lanes::load(simd, of_sizes, at)
            .mul_add(slope, Lanes::load(simd, scores, at))
            .store(scores, at);
    }
}

impl SourceModel for Loudness {
    fn add_block(&self, parameters: &[f64], pass: Pass<'_>) {
        let Pass { components, weights, logs, scores, gradient } = pass;
        let (isa, size, length) = (Isa::best(), components.count(), components.samples());
        let (mixtures, links) = parameters.split_at(size * PARAMETERS);
        let (of_mixtures, of_links) = gradient.split_at_mut(size * PARAMETERS);
        let link = |u: usize, v: usize| if v < u { links[first_link(u) + v] as f32 } else { 0.0 };
        let panels = || (0..size).step_by(PANEL).map(|first| first..size.min(first + PANEL));

        let [mut sizes, mut sums] = [(); 2].map(|()| Signals::zeros(size, length));
        for (u, row) in sizes.iter_mut().enumerate() {
            dispatch!(isa, simd => write_sizes(simd, components.get(u), row));
        }
        let (mut rows, mut panel): (Vec<_>, _) = (sums.iter_mut().collect(), Vec::new());
        for range in panels() {
            panel.clear();
            panel.extend(range.clone().flat_map(|u| (0..range.end).map(move |v| link(u, v))));
            add_combinations(isa, &panel, sizes.all().signals(0..range.end), &mut rows[range]);
        }

        let mut scratch = Signals::zeros(2, length);
        for (u, sums) in sums.iter_mut().enumerate() {
            let ([values, inverse_widths], range) = (scratch.pair_mut(0, 1), u * PARAMETERS..);
            let (mut scaled, scores) = (Scaled { values, inverse_widths, sums }, scores.get_mut(u));
            dispatch!(isa, simd => scaled.divide(simd, components.get(u), logs));
            let gradient = &mut of_mixtures[range.clone()][..PARAMETERS];
            Mixture::new(&mixtures[range]).add_signal(
                scaled.values,
                weights,
                logs,
                scores,
                gradient,
            );
            dispatch!(isa, simd => scaled.differentiate(simd, weights, scores));
        }

        for range in panels() {
            let mut products = vec![0.0; range.len() * range.end];
            let (left, right) =
                (sums.all().signals(range.clone()), sizes.all().signals(0..range.end));
            add_inner_products(isa, left, right, &mut products);
            for (u, row) in range.clone().zip(products.chunks_exact(range.end)) {
                of_links[first_link(u)..][..u].iter_mut().zip(row).for_each(|(to, sum)| *to += sum);
            }
        }
        let mut of_sizes: Vec<&mut [f32]> = sizes.iter_mut().collect();
        of_sizes.iter_mut().for_each(|row| row.fill(0.0));
        for range in panels() {
            panel.clear();
            panel.extend(range.clone().flat_map(|v| (range.start..size).map(move |u| link(u, v))));
            add_combinations(
                isa,
                &panel,
                sums.all().signals(range.start..size),
                &mut of_sizes[range],
            );
        }
        for (u, of_sizes) in of_sizes.iter().enumerate() {
            let scores = scores.get_mut(u);
            dispatch!(isa, simd => add_through_sizes(simd, components.get(u), of_sizes, scores));
        }
    }

    fn penalty(&self, parameters: &[f64], rows: f64, gradient: &mut [f64]) -> f64 {
        let (mixtures, links) = parameters.split_at(self.sources.components.len() * PARAMETERS);
        let (of_mixtures, of_links) = gradient.split_at_mut(mixtures.len());
        of_links.iter_mut().zip(links).for_each(|(entry, link)| *entry += self.ridge * link);
        self.sources.penalty(mixtures, rows, of_mixtures) + 0.5 * self.ridge * dot(links, links)
    }

    fn inverse_hessian(&self, parameters: &[f64]) -> Vec<InverseHessian> {
        let (mixtures, links) = parameters.split_at(self.sources.components.len() * PARAMETERS);
        let mut blocks = self.sources.inverse_hessian(mixtures);
        blocks.push(InverseHessian::Diagonal(vec![1.0 + self.ridge; links.len()]));
        blocks
    }

    fn has_scale(&self, _: usize) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::super::walk::LoudnessDensity;
    use super::*;
    use crate::Matrix;
    use crate::sources::{Likelihood, Unmixing, assert_gradient, waves};

    /// More components than one panel holds.
    const SIZE: usize = PANEL + 2;

    fn parameters() -> Vec<f64> {
        (0..SIZE * PARAMETERS + first_link(SIZE)).map(|k| 0.3 * ((k * k) as f64).sin()).collect()
    }

    fn model() -> Loudness {
        Loudness { sources: Adaptive::all(SIZE), ridge: 0.1 }
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let signals = waves(SIZE);
        let mut likelihood = Likelihood::new(&signals, model(), parameters());
        likelihood.release(Unmixing::free(SIZE));
        likelihood.weigh(|i| f32::from(i % 5 > 0));
        assert_gradient(&mut likelihood);
    }

    #[test]
    fn a_walk_gives_the_log_densities_that_were_fitted() {
        let signals = waves(SIZE);
        let density = LoudnessDensity::new(Matrix::identity(SIZE), parameters()).unwrap();
        let mut walk = density.walk();
        let logs = Likelihood::new(&signals, model(), parameters()).log_densities();
        for (i, log) in logs.into_iter().enumerate() {
            let walked: f64 = (0..SIZE).map(|u| walk.observe(signals.get(u)[i].into())).sum();
            assert!((walked - log).abs() < 1e-3, "{walked} {log}");
        }
    }
}
