//! Some chains that run side by side, and the recursions over their joint state.
//!
//! The transition factorises, so a step moves one chain at a time, and costs the joint states times
//! the sum of the chains' sizes.

use treewise_linalg::internal::{Strip, ln};

use crate::base::blocks::{Rows, for_rows};
use crate::engine::tree::Tree;
use crate::sequences::small_chain::if_single_chain;
use crate::sequences::steps::{Posterior, Steps};

/// One gate's chain. Its state is one digit of the joint state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GateChain {
    pub(crate) gate: usize,
    pub(crate) size: usize,
    /// What one step of its digit adds to the number of the joint state.
    pub(crate) stride: usize,
    /// Where its transitions begin in a table, a row for each previous state.
    pub(crate) offset: usize,
}

pub(crate) struct Lattice {
    pub(crate) chains: Vec<GateChain>,
    /// The entries of a table of all the transitions.
    pub(crate) entries: usize,
    /// The emitter of each joint state. The list is empty where the states are too many.
    pub(crate) emitters: Vec<usize>,
    /// The node of each emitter.
    pub(crate) ends: Vec<usize>,
}

/// Calls `job` with `size`, which it sees as a constant where that is small.
#[inline(always)]
fn unrolled(size: usize, mut job: impl FnMut(usize)) {
    match size {
        2 => job(2),
        3 => job(3),
        4 => job(4),
        _ => job(size),
    }
}

pub(crate) fn add(a: f64, b: f64) -> f64 {
    a + b
}

impl GateChain {
    /// Moves this chain one step on, or one step back, and joins the ways there by `join`.
    #[inline(always)]
    fn carry<const BACK: bool>(
        self,
        table: &[f64],
        from: &[f64],
        to: &mut [f64],
        join: impl Fn(f64, f64) -> f64,
    ) {
        unrolled(
            self.size,
            #[inline(always)]
            |size| {
                let table = &table[self.offset..][..size * size];
                let chance =
                    |a: usize, b: usize| table[if BACK { b * size + a } else { a * size + b }];
                if self.stride == 1 {
                    for (from, to) in from.chunks_exact(size).zip(to.chunks_exact_mut(size)) {
                        for (b, to) in to.iter_mut().enumerate() {
                            *to = (1..size).fold(from[0] * chance(0, b), |sum, a| {
                                join(sum, from[a] * chance(a, b))
                            });
                        }
                    }
                    return;
                }
                let span = size * self.stride;
                for (from, to) in from.chunks_exact(span).zip(to.chunks_exact_mut(span)) {
                    for (b, to) in to.chunks_exact_mut(self.stride).enumerate() {
                        to.iter_mut().zip(from).for_each(|(to, from)| *to = from * chance(0, b));
                        for (a, from) in from.chunks_exact(self.stride).enumerate().skip(1) {
                            to.iter_mut()
                                .zip(from)
                                .for_each(|(to, from)| *to = join(*to, from * chance(a, b)));
                        }
                    }
                }
            },
        );
    }

    /// Adds the probability of each of its transitions, from the messages on either side.
    #[inline(always)]
    fn count(self, table: &[f64], before: &[f64], after: &[f64], counts: &mut [f64]) {
        unrolled(
            self.size,
            #[inline(always)]
            |size| {
                let (entries, span) = (self.offset..self.offset + size * size, size * self.stride);
                let (table, counts) = (&table[entries.clone()], &mut counts[entries]);
                for (before, after) in before.chunks_exact(span).zip(after.chunks_exact(span)) {
                    for (at, (count, chance)) in counts.iter_mut().zip(table).enumerate() {
                        let (a, b) = (at / size * self.stride, at % size * self.stride);
                        *count += chance
                            * match self.stride {
                                1 => before[a] * after[b],
                                stride => before[a..][..stride]
                                    .iter()
                                    .zip(&after[b..])
                                    .map(|(a, b)| a * b)
                                    .sum(),
                            };
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn normalise(message: &mut [f64]) -> f64 {
    let total: f64 = message.iter().sum();
    let share = total.recip();
    message.iter_mut().for_each(|value| *value *= share);
    total
}

impl Lattice {
    /// The chains of these `gates` of `tree`, the topmost first. A state emits from the node at
    /// which its path leaves them. Joint states are listed only if there are at most `most`.
    pub(crate) fn new(tree: &Tree, gates: impl Iterator<Item = usize>, most: usize) -> Self {
        let (mut chains, mut states, mut entries) = (Vec::<GateChain>::new(), 1usize, 0);
        for gate in gates {
            let size = tree.0[gate].children.len();
            chains.push(GateChain { gate, size, stride: states, offset: entries });
            (states, entries) = (states.saturating_mul(size), entries + size * size);
        }
        let chain_at = |node: usize| chains.iter().find(|chain| chain.gate == node);
        let top = chains.first().map_or(0, |chain| chain.gate);
        let below = chains.iter().flat_map(|chain| tree.0[chain.gate].children.clone());
        let ends: Vec<usize> =
            [top].into_iter().chain(below).filter(|&at| chain_at(at).is_none()).collect();
        let emitter = |state: usize| {
            let next = |&at: &usize| {
                chain_at(at)
                    .map(|chain| tree.0[at].children.start + state / chain.stride % chain.size)
            };
            let end = std::iter::successors(Some(top), next).last();
            ends.iter().position(|&at| Some(at) == end).expect("every path ends")
        };
        let emitters = (0..states).take_while(|_| states <= most).map(emitter).collect();
        Self { chains, entries, emitters, ends }
    }

    pub(crate) fn states(&self) -> usize {
        self.emitters.len()
    }

    /// A message that favours no state.
    pub(crate) fn even(&self) -> Vec<f64> {
        vec![1.0 / self.states() as f64; self.states()]
    }

    #[inline(always)]
    pub(crate) fn table<'a>(&self, steps: &'a Steps, row: usize) -> &'a [f64] {
        &steps.tables[steps.table_of(row) * self.entries..][..self.entries]
    }

    /// The probability of going from one joint state to another.
    pub(crate) fn chance(&self, table: &[f64], from: usize, to: usize) -> f64 {
        let of = |chain: &GateChain| {
            table[chain.offset
                + from / chain.stride % chain.size * chain.size
                + to / chain.stride % chain.size]
        };
        self.chains.iter().map(of).product()
    }

    /// Moves every chain through one `table`. The two vectors may change places.
    #[inline(always)]
    pub(crate) fn step<const BACK: bool>(
        &self,
        table: &[f64],
        [message, spare]: &mut [Vec<f64>; 2],
        join: impl Fn(f64, f64) -> f64 + Copy,
    ) {
        for chain in &self.chains {
            chain.carry::<BACK>(table, message, spare, join);
            std::mem::swap(message, spare);
        }
    }

    /// Weighs `message` by the emissions of `row`, and normalises it. Returns the normaliser.
    #[inline(always)]
    pub(crate) fn observe(&self, steps: &Steps, row: usize, message: &mut [f64]) -> f64 {
        message
            .iter_mut()
            .zip(&self.emitters)
            .for_each(|(value, &k)| *value *= steps.emissions[k][row]);
        normalise(message)
    }

    /// Sends a message forwards through a block. `visit` sees the message after each row, with its
    /// normaliser.
    pub(crate) fn filter(
        &self,
        steps: &Steps,
        message: &[f64],
        join: impl Fn(f64, f64) -> f64 + Copy,
        mut visit: impl FnMut(usize, &[f64], f64),
    ) -> Vec<f64> {
        let mut pair = [message.to_vec(), message.to_vec()];
        for row in 0..steps.count {
            self.step::<false>(self.table(steps, row), &mut pair, join);
            let total = self.observe(steps, row, &mut pair[0]);
            visit(row, &pair[0], total);
        }
        std::mem::take(&mut pair[0])
    }

    pub(crate) fn forward(&self, steps: &Steps, message: &[f64]) -> Vec<f64> {
        if_single_chain!(self, N => crate::sequences::small_chain::forward::<N>(steps, message));
        self.filter(steps, message, add, |_, _, _| {})
    }

    pub(crate) fn backward(&self, steps: &Steps, message: &[f64]) -> Vec<f64> {
        if_single_chain!(self, N => crate::sequences::small_chain::backward::<N>(steps, message));
        let mut pair = [message.to_vec(), message.to_vec()];
        for row in (0..steps.count).rev() {
            self.observe(steps, row, &mut pair[0]);
            self.step::<true>(self.table(steps, row), &mut pair, add);
        }
        std::mem::take(&mut pair[0])
    }

    /// Baum's recursions within a block, from the messages that enter it on either side.
    pub(crate) fn smooth(
        &self,
        steps: &Steps,
        rows: Rows<'_>,
        before: &[f64],
        after: &[f64],
        out: &mut Posterior,
    ) {
        out.filtered.resize((steps.count + 1) * self.states(), 0.0);
        out.filtered[..self.states()].copy_from_slice(before);
        out.emitters.clear();
        out.emitters.resize(self.ends.len(), Strip::ZERO);
        out.counts.clear();
        out.counts.resize(steps.tables.len(), 0.0);
        let mut logs = self.recur(steps, before, after, out);
        for_rows!(i in rows => logs[i] = ln(logs[i]) + steps.shifts[i]);
        out.log_likelihood = logs[..steps.count].iter().sum();
    }

    /// Fills the emitters' probabilities and the counts, and returns each row's normaliser.
    fn recur(&self, steps: &Steps, before: &[f64], after: &[f64], out: &mut Posterior) -> Strip {
        if_single_chain!(self, N => crate::sequences::small_chain::smooth::<N>(steps, before, after, out));
        let (states, mut totals) = (self.states(), Strip::ZERO);
        let Posterior { filtered, halfway, counts, emitters, .. } = out;
        self.filter(steps, before, add, |row, message, total| {
            filtered[(row + 1) * states..][..states].copy_from_slice(message);
            totals[row] = total;
        });
        halfway.resize(self.chains.len() * states, 0.0);

        // The backward message is scaled so that its product with the forward one sums to one.
        let overlap: f64 =
            filtered[steps.count * states..].iter().zip(after).map(|(a, b)| a * b).sum();
        let (mut message, mut spare): (Vec<f64>, _) =
            (after.iter().map(|b| b / overlap).collect(), after.to_vec());
        for row in (0..steps.count).rev() {
            let (earlier, now) = filtered[row * states..][..2 * states].split_at(states);
            let (table, share) = (self.table(steps, row), totals[row].recip());
            for ((value, now), &k) in message.iter_mut().zip(now).zip(&self.emitters) {
                emitters[k][row] += now * *value;
                *value *= steps.emissions[k][row] * share;
            }
            // Part k of `halfway` has the first k chains moved on. Part 0 would be `earlier`.
            for k in 1..self.chains.len() {
                let (done, next) = halfway[(k - 1) * states..][..2 * states].split_at_mut(states);
                self.chains[k - 1].carry::<false>(
                    table,
                    if k == 1 { earlier } else { done },
                    next,
                    add,
                );
            }
            let counts = &mut counts[steps.table_of(row) * self.entries..];
            for (k, chain) in self.chains.iter().enumerate().rev() {
                let before = if k == 0 { earlier } else { &halfway[k * states..][..states] };
                chain.count(table, before, &message, counts);
                chain.carry::<true>(table, &message, &mut spare, add);
                std::mem::swap(&mut message, &mut spare);
            }
        }
        totals
    }
}
