//! The best one-to-one assignment, by the Hungarian method.

/// A square table of scores, and the buffers to match its rows with its columns.
pub(super) struct Assignment {
    size: usize,
    /// Row by row.
    pub(super) scores: Vec<f32>,
    /// The column of each row.
    order: Vec<usize>,
    row_prices: Vec<f32>,
    /// The last one is a spare, from which each search starts.
    columns: Vec<Column>,
}

#[derive(Clone, Copy, Default)]
struct Column {
    row: Option<usize>,
    price: f32,
    slack: f32,
    previous: usize,
    is_reached: bool,
}

impl Assignment {
    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            scores: vec![0.0; size * size],
            order: vec![0; size],
            row_prices: vec![0.0; size],
            columns: vec![Column::default(); size + 1],
        }
    }

    /// The column of each row that gives the largest total, and that total.
    pub(super) fn solve(&mut self) -> (&[usize], f32) {
        self.row_prices.fill(0.0);
        self.columns.fill(Column::default());
        (0..self.size).for_each(|row| self.add_row(row));
        let mut total = 0.0;
        for (index, column) in self.columns[..self.size].iter().enumerate() {
            if let Some(row) = column.row {
                self.order[row] = index;
                total += self.scores[row * self.size + index];
            }
        }
        (&self.order, total)
    }

    /// Shifts the rows along the cheapest path from a new row to a free column.
    fn add_row(&mut self, new_row: usize) {
        let size = self.size;
        for column in &mut self.columns {
            (column.slack, column.previous, column.is_reached) = (f32::INFINITY, size, false);
        }
        self.columns[size].row = Some(new_row);
        let mut current = size;
        while let Some(row) = self.columns[current].row {
            self.columns[current].is_reached = true;
            let (mut nearest, mut step) = (size, f32::INFINITY);
            let open = self.columns.iter_mut().enumerate().filter(|(_, column)| !column.is_reached);
            for (index, column) in open {
                let slack = -self.scores[row * size + index] - self.row_prices[row] - column.price;
                if slack < column.slack {
                    (column.slack, column.previous) = (slack, current);
                }
                if nearest == size || column.slack < step {
                    (nearest, step) = (index, column.slack);
                }
            }
            for column in &mut self.columns {
                if let (true, Some(row)) = (column.is_reached, column.row) {
                    self.row_prices[row] += step;
                    column.price -= step;
                } else {
                    column.slack -= step;
                }
            }
            current = nearest;
        }
        while current != size {
            let previous = self.columns[current].previous;
            self.columns[current].row = self.columns[previous].row;
            current = previous;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use treewise_core::internal::random_stream;

    use super::*;

    fn brute_force(scores: &[f32], size: usize, taken: u32) -> f32 {
        let row = taken.count_ones() as usize;
        let free = (0..size).filter(|column| taken >> column & 1 == 0);
        free.map(|j| scores[row * size + j] + brute_force(scores, size, taken | 1 << j))
            .reduce(f32::max)
            .unwrap_or(0.0)
    }

    #[test]
    fn it_matches_brute_force() {
        let mut rng = random_stream(0, 0);
        for size in 1..=6 {
            let mut assignment = Assignment::new(size);
            for _ in 0..50 {
                assignment.scores.fill_with(|| f32::from(rng.random_range(-9..9_i8)));
                let want = brute_force(&assignment.scores, size, 0);
                let (order, total) = assignment.solve();
                assert_eq!(total, want);
                assert!((0..size).all(|column| order.contains(&column)));
            }
        }
    }
}
