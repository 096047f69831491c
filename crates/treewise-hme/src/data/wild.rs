//! Wild values: the few that a wide gap parts from all the rest of their column, as it does a code
//! for a missing value.

use std::f64::consts::SQRT_2;
use std::ops::RangeInclusive;

use crate::base::probability::median;
use crate::data::observations::Observations;

/// A wild value is this many times as far from the median as any tame one.
const GAP: f64 = 20.0;
/// The factor for a column of few distinct values, whose range says less about what is possible.
const COARSE_GAP: f64 = 100.0;
const FEW_VALUES: usize = 6;
/// The least tame values that must differ from the median, in all and for each wild one.
const LEAST_TAME: usize = 16;
const TAME_FOR_EACH: usize = 4;
/// The most rows from which the median is estimated.
const SAMPLED_ROWS: usize = 1024;
/// An input is held within this many times the distance of its farthest tame value.
const MARGIN: f64 = 1.5;

/// The wild values of one column.
#[derive(Clone, Debug)]
pub(crate) struct WildValues {
    median: f64,
    /// The distance from the median to the farthest tame value.
    reach: f64,
    /// Their rows, in order.
    pub(crate) rows: Vec<usize>,
    /// Whether they are at most 1% of the rows, or at most three. Otherwise they repeat a code.
    pub(crate) are_rare: bool,
}

impl WildValues {
    /// Looks among the rows of `data` that have weight, where `value` gives the column.
    pub(crate) fn find(data: &Observations<'_>, value: impl Fn(usize) -> f64) -> Option<Self> {
        let counts = |&row: &usize| data.weight(row) > 0.0 && !value(row).is_nan();
        // An uneven stride, so that no period in the rows hides from the sample.
        let stride = (data.rows() as f64 / SAMPLED_ROWS as f64 / SQRT_2.sqrt()).max(1.0);
        let sampled =
            (0..).map(|k| (f64::from(k) * stride) as usize).take_while(|&row| row < data.rows());
        let mut sample: Vec<f64> = sampled.filter(counts).map(&value).collect();
        let centre = median(&mut sample);
        let distance = |row: usize| (value(row) - centre).abs();
        sample.iter_mut().for_each(|value| *value = (*value - centre).abs());
        let typical = median(&mut sample);
        if !(0..data.rows()).any(|row| distance(row) > GAP * typical) {
            return None;
        }

        let known: Vec<usize> = (0..data.rows()).filter(counts).collect();
        let mut distances: Vec<f64> =
            known.iter().map(|&row| distance(row)).filter(|&far| far > 0.0).collect();
        let reach = widest_tame(&mut distances)?;
        let rows: Vec<usize> = known.iter().copied().filter(|&row| distance(row) > reach).collect();
        let are_rare = rows.len() <= (known.len() / 100).max(3);
        let mut codes: Vec<f64> = rows.iter().map(|&row| value(row)).collect();
        codes.sort_unstable_by(f64::total_cmp);
        codes.dedup();
        (are_rare || codes.len() <= 2).then_some(Self { median: centre, reach, rows, are_rare })
    }

    /// Whether `value` lies beyond the tame values.
    pub(crate) fn is_wild(&self, value: f64) -> bool {
        (value - self.median).abs() > self.reach
    }

    /// The range that brings these values back to just outside the tame ones. A side without wild
    /// values stays open.
    pub(crate) fn limits(&self, value: impl Fn(usize) -> f64) -> RangeInclusive<f64> {
        let end = |side: f64| {
            let has_wild = self.rows.iter().any(|&row| side * (value(row) - self.median) > 0.0);
            self.median + side * if has_wild { MARGIN * self.reach } else { f64::INFINITY }
        };
        end(-1.0)..=end(1.0)
    }

    /// Whether some target of these rows lies, on average, beyond those of all the other rows. The
    /// values of an input are then likely to be real.
    pub(crate) fn move_a_target(&self, data: &Observations<'_>) -> bool {
        (0..data.targets.columns()).any(|j| {
            let is_other =
                |row: &usize| data.weight(*row) > 0.0 && self.rows.binary_search(row).is_err();
            let others = (0..data.rows()).filter(is_other).map(|row| data.targets.get(row, j));
            let (least, most) =
                others.fold((f64::MAX, f64::MIN), |(least, most), y| (least.min(y), most.max(y)));
            let targets =
                self.rows.iter().map(|&row| data.targets.get(row, j)).filter(|y| !y.is_nan());
            let mean = targets.clone().sum::<f64>() / targets.count() as f64;
            mean < least || mean > most
        })
    }
}

/// The last of the positive `distances` before the first wide gap that few enough lie beyond.
fn widest_tame(distances: &mut [f64]) -> Option<f64> {
    let least_tame = LEAST_TAME.max((TAME_FOR_EACH * distances.len()).div_ceil(TAME_FOR_EACH + 1));
    if least_tame >= distances.len() {
        return None;
    }
    let (near, _, far) = distances.select_nth_unstable_by(least_tame - 1, f64::total_cmp);
    far.sort_unstable_by(f64::total_cmp);
    let mut seen: Vec<f64> = Vec::new();
    let is_fine = near.iter().any(|distance| {
        seen.extend((!seen.contains(distance)).then_some(*distance));
        seen.len() > FEW_VALUES
    });
    let gap = if is_fine { GAP } else { COARSE_GAP };
    distances[least_tame - 1..].windows(2).find(|pair| pair[1] > gap * pair[0]).map(|pair| pair[0])
}

/// The rows that a fit leaves out for their wild values.
#[derive(Clone, Debug)]
pub(crate) struct LeftOut {
    pub(crate) first: usize,
    pub(crate) count: usize,
    /// The weight of every row, which is zero for those.
    pub(crate) weights: Vec<f64>,
}

impl LeftOut {
    /// The rows that hold a rare wild value in one of these `columns`.
    pub(crate) fn of(
        data: &Observations<'_>,
        columns: impl Iterator<Item = Option<WildValues>>,
    ) -> Option<Self> {
        let rare = columns.flatten().filter(|wild| wild.are_rare);
        let mut rows: Vec<usize> = rare.flat_map(|wild| wild.rows).collect();
        rows.sort_unstable();
        rows.dedup();
        let first = *rows.first()?;
        let mut weights: Vec<f64> = (0..data.rows()).map(|row| data.given_weight(row)).collect();
        rows.iter().for_each(|&row| weights[row] = 0.0);
        Some(Self { first, count: rows.len(), weights })
    }
}

/// `data` without any rows that are `left_out`.
pub(crate) fn kept_rows<'a>(
    data: Observations<'a>,
    left_out: Option<&'a LeftOut>,
) -> Observations<'a> {
    left_out.map_or(data, |left_out| data.weights(&left_out.weights))
}
