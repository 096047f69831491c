//! The prior on a factor's coefficients, and what it costs to describe them.
//!
//! The coefficients are those of whitened features. Each kind has a Gaussian prior, whose variance is
//! estimated by the evidence (MacKay 1992). The experts' slopes vary about a common one, so a factor
//! whose rows ask for no more stays close to one regression.

use treewise_linalg::internal::dot;

use super::model::Shape;

pub(super) const USUAL_LOG_TAIL: f64 = -1.6;
/// How far the experts' log scales differ.
const OFFSET_VARIANCE: f64 = 0.4;

/// The kinds of coefficient whose variance is estimated.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Score,
    /// The slope that the experts' means have in common, and each one's departure from it.
    Slope,
    Departure,
    ScaleOnValue,
    OnSize,
}

const KINDS: usize = 5;
/// Each kind's variance before any rows are seen. A departure's is a share of the experts' variance.
const USUAL_VARIANCES: [f64; KINDS] = [1.0, 0.1, 0.1, 0.005, 0.005];

/// The prior of one coefficient.
#[derive(Clone, Copy)]
enum Term {
    Fixed {
        centre: f64,
        variance: f64,
    },
    Estimated(Kind),
    /// An expert's slope, which is tied to the others'.
    Tied,
}

/// The estimated variances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Variances([f64; KINDS]);

impl Default for Variances {
    fn default() -> Self {
        Self(USUAL_VARIANCES)
    }
}

impl Variances {
    /// Lets new experts part from each other, whatever the old ones did.
    pub(crate) fn loosened(mut self) -> Self {
        self.0[Kind::Score as usize] = self.0[Kind::Score as usize].max(1.0);
        self
    }
}

/// The prior of a factor, with the information that its rows hold on each coefficient.
#[derive(Clone)]
pub(crate) struct Prior {
    shape: Shape,
    terms: Vec<Term>,
    pub(crate) variances: Variances,
    information: Vec<f64>,
    /// The experts' usual variance.
    noise: f64,
    cost_share: f64,
}

impl Prior {
    pub(crate) fn new(
        shape: Shape,
        shares_scale: bool,
        variances: Variances,
        cost_share: f64,
    ) -> Self {
        let (count, fixed) = (shape.experts(), |variance| Term::Fixed { centre: 0.0, variance });
        let term = |output: usize, j: usize| match (count == 0 || output < count, j) {
            (true, 0) => fixed(25.0),
            (true, _) if j < shape.linear => Term::Estimated(Kind::Score),
            (false, 0) => fixed(if output < 2 * count { 2.0 } else { 9.0 }),
            (false, _) if output < 2 * count => Term::Tied,
            (false, _) if j < shape.linear => Term::Estimated(Kind::ScaleOnValue),
            _ if shares_scale && j == shape.linear => fixed(0.1),
            _ => Term::Estimated(Kind::OnSize),
        };
        let rows =
            (0..shape.outputs()).flat_map(|o| (0..shape.row(o).len()).map(move |j| term(o, j)));
        let offsets = (0..count).map(|_| fixed(OFFSET_VARIANCE));
        let tail = (count > 0).then_some(Term::Fixed { centre: USUAL_LOG_TAIL, variance: 1.0 });
        let terms = Vec::from_iter(rows.chain(offsets).chain(tail));
        Self {
            shape,
            information: vec![0.0; terms.len()],
            terms,
            variances,
            noise: 1.0,
            cost_share,
        }
    }

    /// Takes the `information` of a pass, whose whitened features have these mean `squares`.
    pub(crate) fn measure(&mut self, information: &[f64], squares: &[f64]) {
        let shape = self.shape;
        for (row, of_output) in shape.rows().zip(information) {
            let each = self.information[row].iter_mut().zip(squares);
            each.for_each(|(to, square)| *to = of_output * square);
        }
        self.information[shape.offsets()..].copy_from_slice(&information[shape.outputs()..]);
    }

    /// The same, where the experts' variance may also change. That changes the penalty.
    pub(crate) fn measure_anew(&mut self, information: &[f64], squares: &[f64]) {
        self.measure(information, squares);
        let (outputs, count) = (self.shape.outputs(), self.shape.experts());
        let rows: f64 = information[outputs..][..count].iter().sum();
        self.noise = (rows + 1e-9) / (information[count..2 * count].iter().sum::<f64>() + 1e-9);
    }

    fn variance(&self, kind: Kind) -> f64 {
        self.variances.0[kind as usize] * if kind == Kind::Departure { self.noise } else { 1.0 }
    }

    /// The places of all the experts' slopes in feature `j`.
    fn slopes(&self, j: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let (count, linear) = (self.shape.experts(), self.shape.linear);
        (count..2 * count).map(move |output| output * linear + j)
    }

    fn tied_features(&self) -> std::ops::Range<usize> {
        1..if self.shape.experts() > 0 { self.shape.linear } else { 0 }
    }

    /// The precision of a slope's departure from the experts' mean, and that of the mean for each expert.
    fn precisions(&self) -> [f64; 2] {
        let (count, departure) = (self.shape.experts() as f64, self.variance(Kind::Departure));
        [1.0 / departure, 1.0 / (count * self.variance(Kind::Slope) + departure)]
    }

    /// Each coefficient that is not tied: its place, its centre and its variance.
    fn lone(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        self.terms.iter().enumerate().filter_map(|(at, term)| match *term {
            Term::Fixed { centre, variance } => Some((at, centre, variance)),
            Term::Estimated(kind) => Some((at, 0.0, self.variance(kind))),
            Term::Tied => None,
        })
    }

    /// Minus the log prior, up to a constant. Adds `factor` times its derivatives to `gradient`.
    pub(crate) fn penalty(&self, point: &[f64], factor: f64, gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        let mut add = |at: usize, offset: f64, slope: f64| {
            total += 0.5 * offset * slope;
            gradient[at] += factor * slope;
        };
        for (at, centre, variance) in self.lone() {
            add(at, point[at] - centre, (point[at] - centre) / variance);
        }
        let ([apart, together], count) = (self.precisions(), self.shape.experts() as f64);
        for j in self.tied_features() {
            let mean = self.slopes(j).map(|at| point[at]).sum::<f64>() / count;
            for at in self.slopes(j) {
                add(at, point[at], apart * (point[at] - mean) + together * mean);
            }
        }
        total
    }

    /// The diagonal of the penalised Hessian, where the slopes' departures count as loose.
    pub(crate) fn curvatures(&self) -> Vec<f64> {
        let mut all =
            Vec::from_iter(self.information.iter().map(|rows| rows + self.precisions()[0]));
        self.lone().for_each(|(at, _, variance)| all[at] = self.information[at] + 1.0 / variance);
        all
    }

    /// Multiplies `vector` by the inverse of the penalised Hessian, whose diagonal is `curvatures`.
    pub(crate) fn solve(&self, curvatures: &[f64], vector: &mut [f64]) {
        vector.iter_mut().zip(curvatures).for_each(|(entry, curvature)| *entry /= curvature);
        let [apart, together] = self.precisions();
        let tie = (apart - together) / self.shape.experts() as f64;
        for j in self.tied_features() {
            let sum = |of: &dyn Fn(usize) -> f64| self.slopes(j).map(of).sum::<f64>();
            let left = (1.0 - tie * sum(&|at| 1.0 / curvatures[at])).max(1e-9);
            let common = tie * sum(&|at| vector[at]) / left;
            self.slopes(j).for_each(|at| vector[at] += common / curvatures[at]);
        }
    }

    /// The information on the common slope in feature `j`, and each expert's over its prior's.
    fn on_slopes(&self, j: usize) -> (f64, impl Iterator<Item = f64>) {
        let is_mixture = self.shape.experts() > 1;
        let departure = if is_mixture { self.variance(Kind::Departure) } else { 0.0 };
        let each = self.slopes(j).map(|at| self.information[at]);
        let common = each.clone().map(|rows| rows / (1.0 + rows * departure)).sum();
        (common, each.map(move |rows| rows * departure))
    }

    /// The nats that describe the coefficients to the precision that the rows warrant. Those of the
    /// features that are not `counted` are left out.
    pub(crate) fn cost_of(&self, counted: impl Fn(usize) -> bool) -> f64 {
        let shape = self.shape;
        let feature = |at: usize| match at.checked_sub(shape.narrow() * shape.linear) {
            _ if at >= shape.offsets() => 0,
            Some(wide) => wide % shape.features,
            None => at % shape.linear,
        };
        // The scores only count by their differences.
        let scores = if shape.experts() > 0 { shape.experts() } else { shape.outputs() };
        let share = |at| if at < shape.row(scores).start { 1.0 - 1.0 / scores as f64 } else { 1.0 };
        let lone = self.lone().filter(|&(at, ..)| counted(feature(at)));
        let mut total: f64 =
            lone.map(|(at, _, v)| share(at) * (self.information[at] * v).ln_1p()).sum();
        for j in self.tied_features().filter(|&j| counted(j)) {
            let (common, each) = self.on_slopes(j);
            total +=
                (common * self.variance(Kind::Slope)).ln_1p() + each.map(f64::ln_1p).sum::<f64>();
        }
        0.5 * total * self.cost_share
    }

    /// Estimates the variances again, from the coefficients at `point`.
    pub(crate) fn adapt(&mut self, point: &[f64]) {
        let (mut squares, mut counts) = (USUAL_VARIANCES, [1.0; KINDS]);
        let mut add = |kind: Kind, square: f64, count: f64| {
            squares[kind as usize] += square;
            counts[kind as usize] += count;
        };
        let determined = |ratio: f64| ratio / (1.0 + ratio);
        for (at, term) in self.terms.iter().enumerate() {
            if let Term::Estimated(kind) = *term {
                add(
                    kind,
                    point[at].powi(2),
                    determined(self.information[at] * self.variance(kind)),
                );
            }
        }
        let count = self.shape.experts() as f64;
        for j in self.tied_features() {
            let mean = self.slopes(j).map(|at| point[at]).sum::<f64>() / count;
            let (common, each) = self.on_slopes(j);
            add(Kind::Slope, mean * mean, determined(common * self.variance(Kind::Slope)));
            let apart = self.slopes(j).map(|at| (point[at] - mean).powi(2)).sum::<f64>();
            let free = each.map(determined).sum::<f64>() * (1.0 - 1.0 / count);
            add(Kind::Departure, apart / self.noise, free);
        }
        self.variances = Variances(std::array::from_fn(|k| (squares[k] / counts[k]).min(1e4)));
    }

    /// About what a new whitened feature would gain, from the outputs' `slopes` in it and their
    /// `information`. It has this mean `square`, and is a size or a value.
    pub(crate) fn promise(
        &self,
        slopes: &[f64],
        information: &[f64],
        square: f64,
        is_size: bool,
    ) -> f64 {
        let gain = |slope: f64, rows: f64, variance: f64| {
            0.5 * (slope * slope / (rows + 1.0 / variance)
                - self.cost_share * (rows * variance).ln_1p())
        };
        let (count, outputs) = (self.shape.experts(), self.shape.outputs());
        let of = |range: std::ops::Range<usize>, kind: Kind| {
            let variance = self.variance(kind).max(USUAL_VARIANCES[Kind::OnSize as usize]);
            range.map(|o| gain(slopes[o], information[o] * square, variance)).sum::<f64>()
        };
        match (count, is_size) {
            (_, true) => of(2 * count..outputs, Kind::OnSize),
            (0, _) => of(0..outputs, Kind::Score),
            _ => {
                let (means, ones) = (count..2 * count, vec![1.0; count]);
                let (slope, rows) =
                    (dot(&slopes[means.clone()], &ones), dot(&information[means.clone()], &ones));
                let common = gain(slope, rows * square, self.variance(Kind::Slope));
                let apart = if count > 1 { of(means, Kind::Departure) } else { common };
                of(0..count, Kind::Score)
                    + common.max(apart)
                    + of(2 * count..outputs, Kind::ScaleOnValue)
            }
        }
    }
}
