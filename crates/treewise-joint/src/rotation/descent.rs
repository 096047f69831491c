//! A graph on the components, as a model whose factors move together with W.

use treewise_linalg::internal::{Isa, Lanes, Signals, Simd, dispatch};
use treewise_tca::internal::{InverseHessian, Pass, SourceModel};

use crate::factor::{
    CONSTANT, Factor, Inputs, Layout, Prior, SCALE_PRIOR, SHARED, Sums, USUAL_SIZE, Workspace,
};

/// Writes ln((`offset` + `values`) / `divisor`) less `usual`, where the values are squared if `SQUARES`.
#[inline(always)]
fn write_logs<S: Simd, const SQUARES: bool>(
    simd: S,
    values: &[f32],
    [offset, usual]: [f32; 2],
    out: &mut [f32],
) {
    for at in (0..values.len()).step_by(Lanes::<S>::WIDTH) {
        let value = Lanes::load(simd, values, at);
        (((if SQUARES { value * value } else { value }) + offset).ln() - usual).store(out, at);
    }
}

/// The features of some components, for one node after another.
pub(super) struct Features<'a> {
    layout: &'a Layout,
    pub(super) all: Signals,
    /// The sum of the squares of the components so far, and how many those are.
    squares: Vec<f32>,
    count: usize,
}

impl<'a> Features<'a> {
    pub(super) fn new(layout: &'a Layout, components: &Signals) -> Self {
        let mut all = Signals::zeros(layout.features(), components.samples());
        all.get_mut(CONSTANT).fill(1.0);
        for (u, slot) in layout.slots.iter().enumerate() {
            let [numbers, sizes] = all.pair_mut(slot.first, slot.first + 1);
            numbers.copy_from_slice(components.get(u));
            dispatch!(Isa::best(), simd => write_logs::<_, true>(simd, numbers, [1.0, USUAL_SIZE as f32], sizes));
        }
        Self { layout, squares: vec![0.0; all.padded()], all, count: 0 }
    }

    /// Copies the features of `factor` into `out`, and goes on past its `component`.
    pub(super) fn next(&mut self, component: usize, factor: &Factor, out: &mut Signals) {
        if factor.shares_scale() {
            let (terms, shared) = (
                [SCALE_PRIOR as f32, (SCALE_PRIOR as f32 + self.count as f32).ln()],
                self.all.get_mut(SHARED),
            );
            dispatch!(Isa::best(), simd => write_logs::<_, false>(simd, &self.squares, terms, shared));
        }
        out.resize(factor.features.len());
        out.iter_mut()
            .zip(&factor.features)
            .for_each(|(to, &j)| to.copy_from_slice(self.all.get(j)));
        let values = self.all.get(self.layout.slots[component].first);
        self.squares.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
        self.count += 1;
    }
}

/// One component's factor, whose parameters are the coefficients of its whitened features.
pub(super) struct Term {
    pub(super) component: usize,
    pub(super) factor: Factor,
    pub(super) inputs: Inputs,
    pub(super) prior: Prior,
}

/// The factors of all the components, parents first.
pub(super) struct Joint<'a> {
    pub(super) layout: &'a Layout,
    pub(super) terms: Vec<Term>,
    /// The rows that the priors' information is of.
    pub(super) rows: f64,
}

impl Joint<'_> {
    /// Each term, and where its parameters are.
    pub(super) fn each(&self) -> impl Iterator<Item = (&Term, std::ops::Range<usize>)> {
        self.terms.iter().scan(0, |first, term| {
            let range = *first..*first + term.factor.coefficients.len();
            *first = range.end;
            Some((term, range))
        })
    }
}

fn add(to: &mut [f32], values: impl Iterator<Item = f32>) {
    to.iter_mut().zip(values).for_each(|(to, value)| *to += value);
}

impl SourceModel for Joint<'_> {
    fn add_block(&self, parameters: &[f64], pass: Pass<'_>) {
        let Pass { components, weights, logs, scores, gradient } = pass;
        let (length, mut features) = (components.samples(), Features::new(self.layout, components));
        let [mut seen, mut slopes] = [(); 2].map(|()| Signals::zeros(0, length));
        let mut of_features = Signals::zeros(self.layout.features(), length);
        // For each term, the derivative in the sum of the squares before it.
        let mut of_squares = Signals::zeros(self.terms.len(), length);
        for (place, (Term { component, factor, inputs, .. }, range)) in self.each().enumerate() {
            let (shape, mut coefficients) = (factor.shape(), parameters[range.clone()].to_vec());
            let (mut space, mut sums) = (Workspace::new(shape, length), Sums::zeros(shape));
            inputs.unwhiten(shape, &mut coefficients);
            space.set(&coefficients);
            of_squares.get_mut(place).copy_from_slice(&features.squares);
            features.next(*component, factor, &mut seen);
            space.pass(seen.all(), components.get(*component), weights, &mut sums);
            add(logs, space.logs.iter().copied());
            inputs.whiten_gradient(shape, &mut sums.gradient);
            gradient[range].iter_mut().zip(sums.gradient).for_each(|(to, slope)| *to += slope);

            slopes.resize(shape.features + 1);
            space.differentiate_inputs(&mut slopes);
            of_features.get_mut(SHARED).fill(0.0);
            let target = self.layout.slots[*component].first;
            for (k, &feature) in factor.features.iter().chain([&target]).enumerate().skip(1) {
                add(of_features.get_mut(feature), slopes.get(k).iter().copied());
            }
            let each = of_squares.get_mut(place).iter_mut().zip(of_features.get(SHARED));
            each.for_each(|(sum, slope)| *sum = slope / (SCALE_PRIOR as f32 + *sum));
        }
        let mut later = vec![0.0; length];
        for (place, &Term { component, .. }) in self.terms.iter().enumerate().rev() {
            let first = self.layout.slots[component].first;
            let each = components
                .get(component)
                .iter()
                .zip(of_features.get(first))
                .zip(of_features.get(first + 1));
            let score = |(((s, direct), of_size), later): (((&f32, &f32), &f32), &f32)| {
                direct + 2.0 * s * (of_size / (1.0 + s * s) + later)
            };
            add(scores.get_mut(component), each.zip(&later).map(score));
            add(&mut later, of_squares.get(place).iter().copied());
        }
    }

    fn penalty(&self, parameters: &[f64], _: f64, gradient: &mut [f64]) -> f64 {
        let mut of_term = |(term, range): (&Term, std::ops::Range<usize>)| {
            term.prior.penalty(&parameters[range.clone()], 1.0 / self.rows, &mut gradient[range])
        };
        self.each().map(&mut of_term).sum::<f64>() / self.rows
    }

    fn inverse_hessian(&self, _: &[f64]) -> Vec<InverseHessian> {
        let curvatures = self.terms.iter().flat_map(|term| term.prior.curvatures());
        vec![InverseHessian::Diagonal(curvatures.map(|curvature| curvature / self.rows).collect())]
    }

    fn has_scale(&self, _: usize) -> bool {
        true
    }
}
