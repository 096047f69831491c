//! A cheap score of the dependence of every pair, from one matrix product.

use treewise_core::internal::map_items;
use treewise_linalg::internal::{
    BLOCK, Isa, Lanes, Semidefinite, Signals, Simd, add_inner_products, dispatch, map_pairs,
};

use crate::Matrix;

/// Powers of a squashed signal.
const FEATURES: usize = 4;
/// Features in one task.
const PANEL: usize = 48;
/// Samples between two forks.
const STRETCH: usize = 4 * BLOCK;

/// Panels of the features' inner products, each as far as the diagonal. The first feature is a one.
fn moments(signals: &Signals) -> Vec<Matrix> {
    let (isa, count) = (Isa::best(), 1 + FEATURES * signals.count());
    let ranges: Vec<_> =
        (0..count).step_by(PANEL).map(|first| first..count.min(first + PANEL)).collect();
    let mut panels: Vec<Matrix> =
        ranges.iter().map(|rows| Matrix::zeros(rows.len(), rows.end)).collect();
    let mut features = Signals::zeros(count, STRETCH);
    for start in (0..signals.samples()).step_by(STRETCH) {
        let (block, ones) = (signals.block(start..start + STRETCH), features.get_mut(0));
        ones.fill(0.0);
        ones[..STRETCH.min(signals.samples() - start)].fill(1.0);
        let mut powers: Vec<&mut [f32]> = features.iter_mut().skip(1).collect();
        map_items(powers.chunks_mut(FEATURES).enumerate(), 16, |(u, powers)| {
            dispatch!(isa, simd => write_powers(simd, block.get(u), powers));
        });
        let all = features.block(0..block.get(0).len());
        map_items(panels.iter_mut().zip(&ranges), 1, |(panel, rows)| {
            add_inner_products(
                isa,
                all.signals(rows.clone()),
                all.signals(0..rows.end),
                panel.as_mut_slice(),
            );
        });
    }
    panels
}

#[inline(always)]
fn write_powers<S: Simd>(simd: S, signal: &[f32], powers: &mut [&mut [f32]]) {
    for at in (0..signal.len()).step_by(Lanes::<S>::WIDTH) {
        let s = Lanes::load(simd, signal, at);
        let squashed = s / s.mul_add(s, 2.0).sqrt();
        let mut power = squashed;
        for out in powers.iter_mut() {
            power.store(out, at);
            power = power * squashed;
        }
    }
}

/// The sum of the squared canonical correlations between a few functions of each of two signals.
pub(super) fn screen(signals: &Signals) -> Matrix {
    let panels = moments(signals);
    let sum = |i: usize, j: usize| panels[i.max(j) / PANEL][(i.max(j) % PANEL, i.min(j))];
    let scatter = |u: usize, a: usize, v: usize, b: usize| {
        let (i, j) = (1 + FEATURES * u + a, 1 + FEATURES * v + b);
        sum(i, j) - sum(i, 0) * sum(j, 0) / sum(0, 0)
    };
    let regularised_scatter = |u| {
        Matrix::from_fn(FEATURES, FEATURES, |a, b| {
            scatter(u, a, u, b) + f64::from(a == b) * 1e-5 * sum(0, 0)
        })
    };
    let roots: Vec<_> =
        (0..signals.count()).map(|u| Semidefinite::new(regularised_scatter(u))).collect();
    map_pairs(signals.count(), |u, v| {
        let half: [[f64; FEATURES]; FEATURES] = std::array::from_fn(|a| {
            let mut row = std::array::from_fn(|b| scatter(u, a, v, b));
            roots[v].solve_lower(&mut row);
            row
        });
        let column = |b: usize| {
            let mut column = half.map(|row| row[b]);
            roots[u].solve_lower(&mut column);
            column.iter().map(|entry| entry * entry).sum::<f64>()
        };
        (0..FEATURES).map(column).sum()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_sees_uncorrelated_dependence_and_nothing_else() {
        // Signals 2k and 2k + 1 lie on a circle of their own.
        let angle = |u: usize, i: usize| {
            (i * i) as f64 * [2f64, 3.0, 5.0, 7.0, 11.0, 13.0, 17.0][u / 2].ln()
                + u as f64 * std::f64::consts::FRAC_PI_2
        };
        let scores = screen(&Signals::from_fn(14, 5003, |u, i| 1.4 * angle(u, i).sin() as f32));
        for (u, v) in treewise_linalg::internal::pairs(14) {
            assert!(
                if u / 2 == v / 2 { scores[(u, v)] > 1.0 } else { scores[(u, v)] < 0.02 },
                "{u} {v}"
            );
        }
    }
}
