//! Choosing the rows to draw when there are too many.

use treewise::prepare::Encoded;

/// A row with missing inputs counts as so many, since it is predicted from many draws of them.
const GAP_COST: usize = 4;

/// Whether a `row` lacks an input.
pub(crate) fn has_gap(rows: &Encoded, row: usize) -> bool {
    let x = rows.inputs();
    (0..x.columns()).any(|j| x.get(row, j).is_nan())
}

/// How many of the `rows` to predict, where `most` complete ones could be.
pub(crate) fn affordable(rows: &Encoded, most: usize) -> usize {
    let sample = subsample(rows.table_rows().len(), most);
    let count = sample.clone().count();
    let incomplete = sample.filter(|&row| has_gap(rows, row)).count();
    most * count / (count + (GAP_COST - 1) * incomplete).max(1)
}

/// At most `most` of the numbers under `count`, spread over them all. The steps are uneven, so that
/// the rows do not line up with a period of the data.
pub(crate) fn subsample(count: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let kept = count.min(most);
    (0..kept).map(move |k| {
        let [first, end] = [k, k + 1].map(|k| k * count / kept);
        first + (golden_fraction(k) * (end - first) as f64) as usize
    })
}

/// Term `k` of the golden-ratio sequence, which fills the span from 0 to 1 evenly.
fn golden_fraction(k: usize) -> f64 {
    ((k as f64 + 1.0) * 0.618_033_988_749_895).fract()
}
