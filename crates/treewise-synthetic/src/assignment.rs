//! The assignment problem, by shortest augmenting paths (the Hungarian method).

use treewise_linalg::Matrix;

/// The column for each row of a square, finite `cost` that makes the total least.
pub(crate) fn cheapest_assignment(cost: &Matrix) -> Vec<usize> {
    let size = cost.rows();
    let (mut row_price, mut column_price) = (vec![0.0; size], vec![0.0; size]);
    let (mut owner, mut column_of) = (vec![None; size], vec![0; size]);
    for start in 0..size {
        let (mut distance, mut via) = (vec![f64::INFINITY; size], vec![start; size]);
        let (mut settled, mut row, mut reached) = (vec![false; size], start, 0.0);
        let mut column = loop {
            let mut nearest = None;
            for j in (0..size).filter(|&j| !settled[j]) {
                let through = reached + cost[(row, j)] - row_price[row] - column_price[j];
                if through < distance[j] {
                    (distance[j], via[j]) = (through, row);
                }
                if nearest.is_none_or(|k: usize| distance[j] < distance[k]) {
                    nearest = Some(j);
                }
            }
            let j = nearest.expect("there are as many columns as rows");
            (settled[j], reached) = (true, distance[j]);
            match owner[j] {
                Some(next) => row = next,
                None => break j,
            }
        };
        row_price[start] += reached;
        for j in (0..size).filter(|&j| settled[j]) {
            column_price[j] -= reached - distance[j];
            if let Some(row) = owner[j] {
                row_price[row] += reached - distance[j];
            }
        }
        loop {
            let row = via[column];
            owner[column] = Some(row);
            std::mem::swap(&mut column_of[row], &mut column);
            if row == start {
                break;
            }
        }
    }
    column_of
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draw::{normal_matrix, stream};

    fn brute_force(cost: &Matrix, row: usize, used: usize) -> f64 {
        let free = (0..cost.rows()).filter(|j| used >> j & 1 == 0);
        let totals = free.map(|j| cost[(row, j)] + brute_force(cost, row + 1, used | 1 << j));
        totals.reduce(f64::min).unwrap_or(0.0)
    }

    #[test]
    fn it_matches_brute_force() {
        for seed in 0..60 {
            let size = 1 + seed as usize % 6;
            let cost = normal_matrix(size, size, 1.0, &mut stream(seed, []));
            let columns = cheapest_assignment(&cost);
            let total: f64 = columns.iter().enumerate().map(|(i, &j)| cost[(i, j)]).sum();
            assert!((total - brute_force(&cost, 0, 0)).abs() < 1e-12);
        }
    }
}
