//! The recursions of one small chain, whose messages stay in registers.

use std::array::from_fn;

use treewise_linalg::internal::Strip;

use crate::sequences::steps::{Posterior, Steps};

/// Runs `body` with the constant `N` for a lattice of one small chain, and returns its value.
macro_rules! if_single_chain {
    ($lattice:expr, $size:ident => $body:expr) => {
        if_single_chain!($lattice, $size => $body; 2 3 4 5 6 7 8)
    };
    ($lattice:expr, $size:ident => $body:expr; $($each:literal)*) => {
        match ($lattice.chains.len(), $lattice.states()) {
            $((1, $each) => {
                const $size: usize = $each;
                let isa = treewise_linalg::internal::Isa::best();
                return treewise_linalg::dispatch!(isa, _simd => $body);
            })*
            _ => {}
        }
    };
}
pub(crate) use if_single_chain;

type Table<const N: usize> = [[f64; N]; N];

#[inline(always)]
fn tables<const N: usize>(values: &[f64]) -> &[Table<N>] {
    values.as_chunks::<N>().0.as_chunks::<N>().0
}

#[inline(always)]
fn emissions<const N: usize>(steps: &Steps, row: usize) -> [f64; N] {
    let all = &steps.emissions[..N];
    from_fn(|k| all[k][row])
}

#[inline(always)]
fn times<const N: usize>(a: [f64; N], b: [f64; N]) -> [f64; N] {
    from_fn(|k| a[k] * b[k])
}

/// The rows of `table`, weighed by `message`. Two sums halve the wait for the additions.
#[inline(always)]
fn carried<const N: usize>(message: [f64; N], table: &Table<N>) -> [f64; N] {
    let mut sums = [times(table[0], [message[0]; N]), times(table[1], [message[1]; N])];
    for a in 2..N {
        sums[a % 2] = from_fn(|b| sums[a % 2][b] + message[a] * table[a][b]);
    }
    from_fn(|b| sums[0][b] + sums[1][b])
}

/// Sends a message forwards. `visit` sees the message after each row, with its normaliser.
#[inline(always)]
fn filter<const N: usize>(
    steps: &Steps,
    message: &[f64],
    mut visit: impl FnMut(usize, [f64; N], f64),
) -> Vec<f64> {
    let (tables, mut message, mut share) = (tables(&steps.tables), from_fn(|k| message[k]), 1.0);
    for row in 0..steps.count {
        // Normalising a row late lets the division run beside the product.
        let moved = carried(message, &tables[steps.table_of(row)]);
        message = times(moved, times(emissions(steps, row), [share; N]));
        let total: f64 = message.iter().sum();
        share = total.recip();
        visit(row, times(message, [share; N]), total);
    }
    times(message, [share; N]).to_vec()
}

#[inline(always)]
pub(crate) fn forward<const N: usize>(steps: &Steps, message: &[f64]) -> Vec<f64> {
    filter::<N>(steps, message, |_, _, _| {})
}

/// The transpose of the table that was last asked for, which most rows share.
struct Reversed<const N: usize>(Option<usize>, Table<N>);

impl<const N: usize> Reversed<N> {
    const NONE: Self = Self(None, [[0.0; N]; N]);

    #[inline(always)]
    fn of(&mut self, steps: &Steps, row: usize) -> &Table<N> {
        let number = steps.table_of(row);
        if self.0 != Some(number) {
            let table: &Table<N> = &tables(&steps.tables)[number];
            *self = Self(Some(number), from_fn(|a| from_fn(|b| table[b][a])));
        }
        &self.1
    }
}

#[inline(always)]
pub(crate) fn backward<const N: usize>(steps: &Steps, message: &[f64]) -> Vec<f64> {
    let (mut reversed, mut message) = (Reversed::<N>::NONE, from_fn(|k| message[k]));
    for row in (0..steps.count).rev() {
        let weighed = times(message, emissions(steps, row));
        let share = weighed.iter().sum::<f64>().recip();
        message = times(carried(weighed, reversed.of(steps, row)), [share; N]);
    }
    message.to_vec()
}

/// Fills the emitters' probabilities and the counts, and returns each row's normaliser.
#[inline(always)]
pub(crate) fn smooth<const N: usize>(
    steps: &Steps,
    before: &[f64],
    after: &[f64],
    out: &mut Posterior,
) -> Strip {
    let (filtered, mut totals) = (out.filtered.as_chunks_mut::<N>().0, Strip::ZERO);
    filter(
        steps,
        before,
        #[inline(always)]
        |row, message, total| (filtered[row + 1], totals[row]) = (message, total),
    );
    let overlap: f64 = filtered[steps.count].iter().zip(after).map(|(a, b)| a * b).sum();
    let (mut reversed, mut message) = (Reversed::<N>::NONE, from_fn(|k| after[k] / overlap));
    let counts = out.counts.as_chunks_mut::<N>().0.as_chunks_mut::<N>().0;
    for row in (0..steps.count).rev() {
        for (emitter, share) in out.emitters[..N].iter_mut().zip(times(filtered[row + 1], message))
        {
            emitter[row] = share;
        }
        let weighed = times(message, times(emissions(steps, row), [totals[row].recip(); N]));
        for (counts, earlier) in counts[steps.table_of(row)].iter_mut().zip(filtered[row]) {
            *counts = from_fn(|b| counts[b] + earlier * weighed[b]);
        }
        message = carried(weighed, reversed.of(steps, row));
    }
    out.counts.iter_mut().zip(&steps.tables).for_each(|(count, chance)| *count *= chance);
    totals
}
