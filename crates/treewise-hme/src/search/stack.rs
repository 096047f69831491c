//! Stacking: the mixture of models that suits held-out rows best.

use treewise_linalg::internal::dot;

/// The weights of models, from each one's log densities of the same weighted rows, and the mean
/// log density of their mixture.
pub(super) fn stack(log_densities: &[&[f64]], rows: &[f64]) -> (Vec<f64>, f64) {
    const STEPS: usize = 300;
    let (count, total) = (log_densities.len(), rows.iter().sum::<f64>());
    let top = |i: usize| log_densities.iter().map(|model| model[i]).fold(f64::MIN, f64::max);
    let tops: Vec<f64> = (0..rows.len()).map(top).collect();
    let ratios = |model: &&[f64]| {
        model.iter().zip(&tops).map(|(log, top)| (log - top).max(-100.0).exp()).collect()
    };
    let ratios: Vec<Vec<f64>> = log_densities.iter().map(ratios).collect();
    let (mut weights, mut mixed) = (vec![1.0 / count as f64; count], vec![0.0; rows.len()]);
    for step in 0..=STEPS {
        mixed.fill(0.0);
        for (weight, ratios) in weights.iter().zip(&ratios) {
            treewise_linalg::internal::add_scaled(&mut mixed, *weight, ratios);
        }
        if step == STEPS {
            break;
        }
        mixed.iter_mut().zip(rows).for_each(|(mixed, row)| *mixed = row / total / *mixed);
        weights
            .iter_mut()
            .zip(&ratios)
            .for_each(|(weight, ratios)| *weight = (*weight * dot(ratios, &mixed)).max(1e-30));
    }
    let logs: Vec<f64> = mixed.iter().zip(tops).map(|(mixed, top)| mixed.ln() + top).collect();
    (weights, dot(&logs, rows) / total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn models_of_separate_rows_get_those_rows_shares() {
        let (weights, score) = stack(&[&[0.0, -500.0], &[-500.0, 0.0], &[-3.0, -3.0]], &[3.0, 1.0]);
        assert!((weights[0] - 0.75).abs() < 1e-9 && weights[2] < 1e-9);
        assert!((score - (0.75 * 0.75f64.ln() + 0.25 * 0.25f64.ln())).abs() < 1e-9);
    }
}
