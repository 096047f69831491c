//! JADE: joint diagonalisation of the fourth-order cumulant matrices (Cardoso 1999).

use treewise_core::RunError;
use treewise_core::internal::map_items;
use treewise_linalg::internal::{BLOCK, Isa, Signals, add_inner_products, joint_diagonalise};

use crate::Matrix;
use crate::iterations::Iterations;

/// Time grows with the fourth power of the number of components, and so does memory.
pub(super) const MOST_COMPONENTS: usize = 80;
/// Rows of the moments that one task fills.
const PANEL: usize = 48;

fn place(i: usize, j: usize) -> usize {
    j * (j + 1) / 2 + i
}

/// Panels of the sums of zᵢzⱼzₖzₗ, a row and a column for each i ≤ j, up to the diagonal.
fn fourth_moments(
    white: &Signals,
    places: &[(usize, usize)],
    iterations: &Iterations<'_>,
) -> Result<Vec<Matrix>, RunError> {
    let ranges: Vec<_> = (0..places.len())
        .step_by(PANEL)
        .map(|first| first..places.len().min(first + PANEL))
        .collect();
    let mut panels: Vec<Matrix> =
        ranges.iter().map(|rows| Matrix::zeros(rows.len(), rows.end)).collect();
    let mut products = Signals::zeros(places.len(), BLOCK);
    for start in (0..white.samples()).step_by(BLOCK) {
        iterations.run.check()?;
        let block = white.block(start..start + BLOCK);
        for (out, &(i, j)) in products.iter_mut().zip(places) {
            out.iter_mut()
                .zip(block.get(i).iter().zip(block.get(j)))
                .for_each(|(out, (a, b))| *out = a * b);
        }
        let products = products.block(0..block.get(0).len());
        map_items(panels.iter_mut().zip(&ranges), 1, |(panel, rows)| {
            let (left, right) = (products.signals(rows.clone()), products.signals(0..rows.end));
            add_inner_products(Isa::best(), left, right, panel.as_mut_slice());
        });
    }
    Ok(panels)
}

pub(super) fn jade(
    white: &Signals,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    let size = white.count();
    let places: Vec<_> = (0..size).flat_map(|j| (0..=j).map(move |i| (i, j))).collect();
    let panels = fourth_moments(white, &places, iterations)?;
    let cumulant = |matrix: usize, i: usize, j: usize| {
        let ((k, l), row, column) =
            (places[matrix], matrix.max(place(i, j)), matrix.min(place(i, j)));
        let gaussian =
            f64::from(i == j && k == l) + f64::from(i == k && j == l) + f64::from(i == l && j == k);
        // The matrix (k, l) stands for (l, k) as well.
        let weight = if k == l { 1.0 } else { std::f64::consts::SQRT_2 };
        weight * (panels[row / PANEL][(row % PANEL, column)] / white.samples() as f64 - gaussian)
    };
    iterations.diagonalise(joint_diagonalise(size, places.len(), cumulant), tolerance)
}
