//! Starts for a Gaussian mixture, by k-means on some of the rows.

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::add_scaled;

use crate::base::probability::choose;
use crate::search::task::Task;

const ROWS_FOR_EACH: usize = 200;
const LLOYD_STEPS: usize = 10;

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// `count` centres, and the variance of a column about them. The `far_rows` always take part,
/// since one of them would widen whichever component it joined.
pub(crate) fn centres(
    task: &Task<'_>,
    far_rows: &[usize],
    count: usize,
    rng: &mut Rng,
) -> (Vec<Vec<f64>>, f64) {
    let width = task.nodes.expert.outputs();
    // Evenly spaced draws along the weights, so that a weight acts as a repeat.
    let size = (ROWS_FOR_EACH * count).max(1000);
    let (spacing, mut rows) = (task.weights.total / size as f64, Vec::new());
    let mut ahead = spacing * rng.random::<f64>();
    for row in 0..task.data.rows() {
        ahead -= task.weights.get(row);
        let draws = (-ahead / spacing).ceil();
        if draws > 0.0 {
            rows.push((row, draws));
            ahead += draws * spacing;
        }
    }
    let far_rows = far_rows.iter().step_by(far_rows.len().div_ceil(size).max(1));
    rows.extend(far_rows.map(|&row| (row, task.weights.get(row) / spacing)));
    let data = task.data.without_gaps();
    let x = Matrix::from_fn(rows.len(), width, |i, j| data.get(rows[i].0, 1 + j));
    let cost = |gaps: &[f64]| gaps.iter().zip(&rows).map(|(gap, row)| gap * row.1).sum::<f64>();

    // Greedy k-means++: each centre is the best of a few, drawn in proportion to squared distance.
    let (mut centres, mut gaps) = (Vec::new(), vec![1e100; rows.len()]);
    for _ in 0..count {
        let total = cost(&gaps);
        let candidate = |_| {
            let i = choose(
                gaps.iter().zip(&rows).map(|(gap, row)| gap * row.1),
                total * rng.random::<f64>(),
            );
            let closer =
                gaps.iter().enumerate().map(|(k, gap)| distance(x.row(k), x.row(i)).min(*gap));
            (i, closer.collect::<Vec<_>>())
        };
        let tries = if centres.is_empty() { 1 } else { 3 };
        let best = (0..tries).map(candidate).min_by(|a, b| cost(&a.1).total_cmp(&cost(&b.1)));
        let (i, closer) = best.expect("there is a try");
        centres.push(x.row(i).to_vec());
        gaps = closer;
    }
    for _ in 0..LLOYD_STEPS {
        let mut sums = vec![(0.0, vec![0.0; width]); count];
        for (i, (row, gap)) in rows.iter().zip(&mut gaps).enumerate() {
            let each = centres.iter().map(|centre| distance(x.row(i), centre)).enumerate();
            let (nearest, least) =
                each.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a centre");
            (*gap, sums[nearest].0) = (least, sums[nearest].0 + row.1);
            add_scaled(&mut sums[nearest].1, row.1, x.row(i));
        }
        for (centre, (weight, sum)) in centres.iter_mut().zip(sums).filter(|(_, sum)| sum.0 > 0.0) {
            *centre = sum.iter().map(|sum| sum / weight).collect();
        }
    }
    (centres, cost(&gaps) / (size * width) as f64)
}
