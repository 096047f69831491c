//! Threaded loops whose result does not depend on the number of threads.
//!
//! Rayon's machinery is compiled again for each closure that it is given. These loops erase their
//! closures, so they all share one copy.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

/// The most runs of a loop for each thread, so that uneven items still share out evenly.
const RUNS_A_THREAD: usize = 32;
/// The same for a loop whose runs each make a workspace.
const WORKSPACES_A_THREAD: usize = 8;

#[inline(never)]
fn join_erased(left: &mut (dyn FnMut() + Send), right: &mut (dyn FnMut() + Send)) {
    rayon::join(left, right);
}

/// Runs both, side by side if a thread is free.
pub fn join<A: Send, B: Send>(
    left: impl FnOnce() -> A + Send,
    right: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut left, mut right, mut first, mut second) = (Some(left), Some(right), None, None);
    join_erased(&mut || first = left.take().map(|job| job()), &mut || {
        second = right.take().map(|job| job());
    });
    first.zip(second).expect("both jobs have run")
}

/// The number of threads that a loop would run on.
pub fn thread_count() -> usize {
    rayon::current_num_threads()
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
    let (mut left, right) = join(
        || halve(range.start..middle, block, part, merge),
        || halve(middle..range.end, block, part, merge),
    );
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

/// The results of each `run` of `0..count`, end to end.
fn map_runs<T: Send>(
    count: usize,
    grain: usize,
    runs_a_thread: usize,
    run: &(dyn Fn(Range<usize>) -> Vec<T> + Sync),
) -> Vec<T> {
    let runs = (count / grain.max(1)).clamp(1, runs_a_thread * thread_count());
    halve(0..count, count.div_ceil(runs).max(1), run, &|all, mut more| all.append(&mut more))
}

/// `item(0)` to `item(count - 1)`, spread over the threads in runs of about `grain` or more.
pub fn map_indices<T: Send>(
    count: usize,
    grain: usize,
    item: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    map_runs(count, grain, RUNS_A_THREAD, &|range| Vec::from_iter(range.map(&item)))
}

/// As [`map_indices`], for `items` that the `job` takes for its own, such as parts of an output.
pub fn map_items<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    grain: usize,
    job: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let slots = Vec::from_iter(items.into_iter().map(slot));
    map_indices(slots.len(), grain, |k| job(take(&slots[k])))
}

/// As [`map_items`], with a `workspace` for each run.
pub fn map_items_with<I: Send, W, T: Send>(
    items: impl IntoIterator<Item = I>,
    grain: usize,
    workspace: impl Fn() -> W + Sync,
    job: impl Fn(&mut W, I) -> T + Sync,
) -> Vec<T> {
    let slots = Vec::from_iter(items.into_iter().map(slot));
    map_runs(slots.len(), grain, WORKSPACES_A_THREAD, &|range| {
        let mut workspace = workspace();
        Vec::from_iter(slots[range].iter().map(|slot| job(&mut workspace, take(slot))))
    })
}

/// The lock only hands an item to its one thread, so no thread waits for it.
fn slot<I>(item: I) -> Mutex<Option<I>> {
    Mutex::new(Some(item))
}

fn take<I>(slot: &Mutex<Option<I>>) -> I {
    slot.lock().ok().and_then(|mut item| item.take()).expect("each item is taken once")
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

#[cfg(test)]
mod tests {
    use super::*;

    fn on_threads<T: Send>(threads: usize, job: impl FnOnce() -> T + Send) -> T {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(job)
    }

    #[test]
    fn blocks_are_whole_and_merge_in_order() {
        let blocks = ordered_sum(23, 5, |range| vec![range], |all, more| all.extend(more));
        assert_eq!(blocks, [0..5, 5..10, 10..15, 15..20, 20..23]);
    }

    #[test]
    fn a_sum_has_the_same_bits_on_any_number_of_threads() {
        let part = |range: Range<usize>| range.map(|i| (i as f64).tan()).sum::<f64>();
        let sum = || ordered_sum(100_000, 64, part, |sum, part| *sum += part).to_bits();
        assert_eq!([on_threads(2, sum), on_threads(7, sum)], [on_threads(1, sum); 2]);
    }

    #[test]
    fn each_item_is_visited_once_and_its_result_keeps_its_place() {
        for (count, grain, threads) in [(0, 1, 2), (1, 0, 3), (7, 2, 2), (1000, 1, 5), (90, 99, 2)]
        {
            let mut visits = vec![0; count];
            let visit = |(k, visits): (usize, &mut i32)| {
                *visits += 1;
                k * k
            };
            let found = on_threads(threads, || {
                let plain = map_items(visits.iter_mut().enumerate(), grain, visit);
                let items = visits.iter_mut().enumerate();
                [plain, map_items_with(items, grain, || (), |(), item| visit(item))]
            });
            assert_eq!(found, [(); 2].map(|()| Vec::from_iter((0..count).map(|k| k * k))));
            assert_eq!(visits, vec![2; count]);
        }
    }
}
