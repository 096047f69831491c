//! Choosing the rows to draw when there are too many.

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
