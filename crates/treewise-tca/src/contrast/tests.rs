//! Each contrast's gradient against finite differences of its own terms.

use treewise_core::internal::random_stream;
use treewise_linalg::internal::{add_scaled, dot, normalise, random_orthogonal};
use treewise_synthetic::TreeProblem;

use super::*;
use crate::common::Common;
use crate::white::White;
use crate::{Entropy, Kgv, Matrix};

const SIZE: usize = 5;
const EDGES: [(usize, usize); 3] = [(0, 1), (1, 2), (1, 4)];

fn white() -> White {
    White::new(
        TreeProblem::generate(SIZE, 1500, 3).data().samples(),
        &Common::default(),
        "TCA",
        SIZE,
    )
    .unwrap()
}

/// Unit rows that are not orthogonal.
fn oblique(seed: u64) -> Matrix {
    let [mut w, other] = [0, 1].map(|task| random_orthogonal(SIZE, &mut random_stream(seed, task)));
    add_scaled(w.as_mut_slice(), 0.3, other.as_slice());
    w.as_mut_slice().chunks_mut(SIZE).for_each(normalise);
    w
}

fn value(contrast: &impl Contrast, w: &Matrix) -> f64 {
    let state = contrast.state(w);
    contrast.total(&state) - EDGES.iter().map(|&(u, v)| contrast.pair(&state, u, v)).sum::<f64>()
}

fn check_gradient(contrast: &impl Contrast) {
    const STEP: f64 = 0.004;
    for rows in [vec![0, 1, 2, 3, 4], vec![1], vec![4, 2]] {
        // The state comes from another W, so that the update is tested too.
        let (w, mut before, directions) = (oblique(0), oblique(0), oblique(1));
        rows.iter().for_each(|&u| before.row_mut(u).copy_from_slice(oblique(2).row(u)));
        let (mut state, mut gradient) = (contrast.state(&before), Matrix::zeros(rows.len(), SIZE));
        let got = contrast.update_with_gradient(&mut state, &w, &rows, &EDGES, &mut gradient);
        assert!((got - value(contrast, &w)).abs() < 1e-4);

        for (k, &u) in rows.iter().enumerate() {
            let mut tangent = directions.row(u).to_vec();
            add_scaled(&mut tangent, -dot(directions.row(u), w.row(u)), w.row(u));
            let at = |step: f64| {
                let mut moved = w.clone();
                add_scaled(moved.row_mut(u), step, &tangent);
                normalise(moved.row_mut(u));
                value(contrast, &moved)
            };
            let (want, got) =
                ((at(STEP) - at(-STEP)) / (2.0 * STEP), dot(gradient.row(k), &tangent));
            assert!((got - want).abs() < 2e-3 + 0.01 * want.abs(), "{rows:?}, {u}: {got}, {want}");
        }
    }
}

#[test]
fn the_kde_gradient_matches_finite_differences() {
    check_gradient(&EntropyContrast::new(Entropy::kde(), &white().signals).unwrap());
}

#[test]
fn the_cumulant_gradient_matches_finite_differences() {
    check_gradient(&EntropyContrast::new(Entropy::gram_charlier(), &white().signals).unwrap());
}

#[test]
fn the_kgv_gradient_matches_finite_differences() {
    check_gradient(&KgvContrast::new(Kgv::default(), &white().signals).unwrap());
}

#[test]
fn among_many_components_an_update_of_a_few_agrees_with_a_fresh_state() {
    let (size, rng) = (40, &mut random_stream(0, 0));
    let x = TreeProblem::generate(size, 600, 0);
    let white = White::new(x.data().samples(), &Common::default(), "TCA", size).unwrap();
    let contrast = EntropyContrast::new(Entropy::kde(), &white.signals).unwrap();
    let mut w = random_orthogonal(size, rng);
    let mut state = contrast.state(&w);
    // The rows first turn among each other, and then leave their span.
    for (rows, sources) in
        [([7, 2, 30], [7, 2, 30]), ([2, 5, 9], [2, 5, 9]), ([2, 5, 9], [2, 5, 11])]
    {
        let turned = &random_orthogonal(3, rng) * &w.select_rows(&sources);
        rows.iter().enumerate().for_each(|(k, &u)| w.row_mut(u).copy_from_slice(turned.row(k)));
        contrast.update(&mut state, &w, &rows);
        let fresh = contrast.state(&w);
        for u in rows {
            assert!((contrast.pair(&state, u, 0) - contrast.pair(&fresh, u, 0)).abs() < 1e-5);
        }
    }
}
