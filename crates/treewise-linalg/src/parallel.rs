//! Threaded loops whose result does not depend on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::Matrix;

/// The runs of [`map_indices`] for each thread, so that uneven items still share out evenly.
const RUNS_A_THREAD: usize = 32;

/// Runs both. The closures are erased, so that rayon's machinery is compiled only once.
#[inline(never)]
fn join(left: &mut (dyn FnMut() + Send), right: &mut (dyn FnMut() + Send)) {
    rayon::join(left, right);
}

fn halve<T: Send>(
    range: Range<usize>,
    block: usize,
    part: &(dyn Fn(Range<usize>) -> T + Sync),
    merge: &(dyn Fn(&mut T, T) + Sync),
) -> T {
    if range.len() <= block {
        return part(range);
    }
    let middle = range.start + range.len().div_ceil(block) / 2 * block;
    let (mut left, mut right) = (None, None);
    join(&mut || left = Some(halve(range.start..middle, block, part, merge)), &mut || {
        right = Some(halve(middle..range.end, block, part, merge))
    });
    let (mut left, right) = left.zip(right).expect("both halves have run");
    merge(&mut left, right);
    left
}

/// Cuts `0..length` into blocks of `block`, and merges their `part`s pairwise in a fixed order.
pub fn ordered_sum<T: Send>(
    length: usize,
    block: usize,
    part: impl Fn(Range<usize>) -> T + Sync,
    merge: impl Fn(&mut T, T) + Sync,
) -> T {
    halve(0..length, block.max(1), &part, &merge)
}

/// `item(0)` to `item(count - 1)`, spread over the threads in runs of about `grain` or more.
pub fn map_indices<T: Send>(
    count: usize,
    grain: usize,
    item: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let runs = (count / grain.max(1)).clamp(1, RUNS_A_THREAD * rayon::current_num_threads());
    let run = |range: Range<usize>| Vec::from_iter(range.map(&item));
    ordered_sum(count, count.div_ceil(runs), run, |all, mut more| all.append(&mut more))
}

/// `count` copies of `value`. The first touch of fresh memory is slow, so threads share a long one.
pub fn filled<T: Clone + Send>(value: T, count: usize) -> Vec<T> {
    const SHARE_BYTES: usize = 1 << 21;
    let grain = SHARE_BYTES / size_of::<T>();
    if count < 2 * grain {
        return vec![value; count];
    }
    rayon::iter::repeat_n(value, count).with_min_len(grain).collect()
}

/// A symmetric matrix with a zero diagonal, from `entry(u, v)` for u < v.
pub fn map_pairs(size: usize, entry: impl Fn(usize, usize) -> f64 + Sync) -> Matrix {
    let pairs: Vec<_> = pairs(size).collect();
    let mut matrix = Matrix::zeros(size, size);
    for (&(u, v), value) in
        pairs.iter().zip(map_indices(pairs.len(), 8, |k| entry(pairs[k].0, pairs[k].1)))
    {
        (matrix[(u, v)], matrix[(v, u)]) = (value, value);
    }
    matrix
}

/// Every (u, v) with u < v < `size`, in ascending order.
pub fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..size).flat_map(move |u| (u + 1..size).map(move |v| (u, v)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_whole_and_merge_in_order() {
        let blocks = ordered_sum(23, 5, |range| vec![range], |all, more| all.extend(more));
        assert_eq!(blocks, [0..5, 5..10, 10..15, 15..20, 20..23]);
    }

    #[test]
    fn a_sum_has_the_same_bits_on_any_number_of_threads() {
        let sum_on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let part = |range: Range<usize>| range.map(|i| (i as f64).tan()).sum::<f64>();
            pool.install(|| ordered_sum(100_000, 64, part, |sum, part| *sum += part)).to_bits()
        };
        assert_eq!([sum_on(2), sum_on(7)], [sum_on(1); 2]);
    }
}
