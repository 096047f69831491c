//! Some chains that run side by side, and the recursions over their joint state.
//!
//! The transition factorises, so a step moves one chain at a time, and costs the joint states times
//! the sum of the chains' sizes.

use treewise_linalg::internal::{STRIP, Strip, exp, larger, ln};

use super::lone::{self, if_lone};
use crate::blocks::{Rows, for_rows};
use crate::tree::Tree;

/// One gate's chain. Its state is a digit of the joint one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Digit {
    pub(super) gate: usize,
    pub(super) size: usize,
    stride: usize,
    /// Where its transitions begin in a table, a row for each previous state.
    pub(super) offset: usize,
}

pub(super) struct Lattice {
    pub(super) digits: Vec<Digit>,
    /// The entries of a table of all the transitions.
    pub(super) entries: usize,
    /// The emitter of each joint state. It is empty where they are too many.
    pub(super) emitters: Vec<usize>,
    /// The node of each emitter.
    pub(super) ends: Vec<usize>,
}

/// The transitions and the emissions of a block of rows.
pub(super) struct Steps {
    pub(super) count: usize,
    /// A table for each row, or one for all. The one after those is for a sequence's first row.
    pub(super) tables: Vec<f64>,
    pub(super) is_constant: bool,
    pub(super) starts: [bool; STRIP],
    /// Each emitter's density over the largest, and the logarithm of that.
    pub(super) emissions: Vec<Strip>,
    pub(super) shifts: Strip,
}

impl Default for Steps {
    fn default() -> Self {
        let (tables, emissions, starts) = (Vec::new(), Vec::new(), [false; STRIP]);
        Self { count: 0, tables, is_constant: false, starts, emissions, shifts: Strip::ZERO }
    }
}

impl Steps {
    /// The number of the table of `row`.
    #[inline(always)]
    pub(super) fn table_of(&self, row: usize) -> usize {
        match (self.starts[row], self.is_constant) {
            (false, false) => row,
            (false, true) => 0,
            (true, _) => self.table_count() - 1,
        }
    }

    #[inline(always)]
    pub(super) fn table_count(&self) -> usize {
        1 + if self.is_constant { 1 } else { self.count }
    }

    /// Turns the logarithms in `emissions` into ratios.
    pub(super) fn exponentiate(&mut self, rows: Rows<'_>) {
        let shifts = &mut self.shifts;
        shifts.fill(f64::MIN);
        for logs in &self.emissions {
            for_rows!(i in rows => shifts[i] = larger(shifts[i], logs[i]));
        }
        for logs in &mut self.emissions {
            for_rows!(i in rows => logs[i] = exp(logs[i] - shifts[i]));
        }
    }
}

/// What all the rows say of those of one block.
#[derive(Default)]
pub(super) struct Posterior {
    pub(super) log_likelihood: f64,
    /// The probability of each emitter.
    pub(super) emitters: Vec<Strip>,
    /// The expected count of each transition, laid out as [`Steps::tables`].
    pub(super) counts: Vec<f64>,
    /// The forward message before each row, and after the last.
    pub(super) filtered: Vec<f64>,
    halfway: Vec<f64>,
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

pub(super) fn add(a: f64, b: f64) -> f64 {
    a + b
}

impl Digit {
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
    fn count(self, table: &[f64], (before, after): (&[f64], &[f64]), counts: &mut [f64]) {
        unrolled(
            self.size,
            #[inline(always)]
            |size| {
                let (own, span) = (self.offset..self.offset + size * size, size * self.stride);
                let (table, counts) = (&table[own.clone()], &mut counts[own]);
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
    /// The chains of these `gates` of `tree`, the topmost first. A state emits from the node at which
    /// its path leaves them. Joint states are listed only if there are at most `most`.
    pub(super) fn new(tree: &Tree, gates: impl Iterator<Item = usize>, most: usize) -> Self {
        let (mut digits, mut states, mut entries) = (Vec::<Digit>::new(), 1usize, 0);
        for gate in gates {
            let size = tree.0[gate].children.len();
            digits.push(Digit { gate, size, stride: states, offset: entries });
            (states, entries) = (states.saturating_mul(size), entries + size * size);
        }
        let digit = |node: usize| digits.iter().find(|digit| digit.gate == node);
        let top = digits.first().map_or(0, |digit| digit.gate);
        let below = digits.iter().flat_map(|digit| tree.0[digit.gate].children.clone());
        let ends: Vec<usize> =
            [top].into_iter().chain(below).filter(|&at| digit(at).is_none()).collect();
        let emitter = |state: usize| {
            let next = |&at: &usize| {
                digit(at).map(|own| tree.0[at].children.start + state / own.stride % own.size)
            };
            let end = std::iter::successors(Some(top), next).last();
            ends.iter().position(|&at| Some(at) == end).expect("every path ends")
        };
        let emitters = (0..states).take_while(|_| states <= most).map(emitter).collect();
        Self { digits, entries, emitters, ends }
    }

    pub(super) fn states(&self) -> usize {
        self.emitters.len()
    }

    /// A message that favours no state.
    pub(super) fn even(&self) -> Vec<f64> {
        vec![1.0 / self.states() as f64; self.states()]
    }

    #[inline(always)]
    pub(super) fn table<'a>(&self, steps: &'a Steps, row: usize) -> &'a [f64] {
        &steps.tables[steps.table_of(row) * self.entries..][..self.entries]
    }

    /// The probability of going from one joint state to another.
    pub(super) fn chance(&self, table: &[f64], from: usize, to: usize) -> f64 {
        let of = |own: &Digit| {
            table[own.offset + from / own.stride % own.size * own.size + to / own.stride % own.size]
        };
        self.digits.iter().map(of).product()
    }

    /// Moves every chain through one `table`. The two vectors may change places.
    #[inline(always)]
    pub(super) fn step<const BACK: bool>(
        &self,
        table: &[f64],
        [message, spare]: &mut [Vec<f64>; 2],
        join: impl Fn(f64, f64) -> f64 + Copy,
    ) {
        for digit in &self.digits {
            digit.carry::<BACK>(table, message, spare, join);
            std::mem::swap(message, spare);
        }
    }

    /// Weighs `message` by the emissions of `row`, and normalises it. Returns the normaliser.
    #[inline(always)]
    pub(super) fn observe(&self, steps: &Steps, row: usize, message: &mut [f64]) -> f64 {
        message
            .iter_mut()
            .zip(&self.emitters)
            .for_each(|(value, &k)| *value *= steps.emissions[k][row]);
        normalise(message)
    }

    /// Sends a message forwards through a block. `visit` sees it after each row, with its normaliser.
    pub(super) fn filter(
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

    pub(super) fn forward(&self, steps: &Steps, message: &[f64]) -> Vec<f64> {
        if_lone!(self, N => lone::forward::<N>(steps, message));
        self.filter(steps, message, add, |_, _, _| {})
    }

    pub(super) fn backward(&self, steps: &Steps, message: &[f64]) -> Vec<f64> {
        if_lone!(self, N => lone::backward::<N>(steps, message));
        let mut pair = [message.to_vec(), message.to_vec()];
        for row in (0..steps.count).rev() {
            self.observe(steps, row, &mut pair[0]);
            self.step::<true>(self.table(steps, row), &mut pair, add);
        }
        std::mem::take(&mut pair[0])
    }

    /// Baum's recursions within a block, from the messages that enter it on either side.
    pub(super) fn smooth(
        &self,
        (steps, rows): (&Steps, Rows<'_>),
        [before, after]: [&[f64]; 2],
        out: &mut Posterior,
    ) {
        out.filtered.resize((steps.count + 1) * self.states(), 0.0);
        out.filtered[..self.states()].copy_from_slice(before);
        out.emitters.clear();
        out.emitters.resize(self.ends.len(), Strip::ZERO);
        out.counts.clear();
        out.counts.resize(steps.tables.len(), 0.0);
        let mut logs = self.recur(steps, [before, after], out);
        for_rows!(i in rows => logs[i] = ln(logs[i]) + steps.shifts[i]);
        out.log_likelihood = logs[..steps.count].iter().sum();
    }

    /// Fills the emitters' probabilities and the counts, and returns each row's normaliser.
    fn recur(&self, steps: &Steps, [before, after]: [&[f64]; 2], out: &mut Posterior) -> Strip {
        if_lone!(self, N => lone::smooth::<N>(steps, [before, after], out));
        let (states, mut totals) = (self.states(), Strip::ZERO);
        let Posterior { filtered, halfway, counts, emitters, .. } = out;
        self.filter(steps, before, add, |row, message, total| {
            filtered[(row + 1) * states..][..states].copy_from_slice(message);
            totals[row] = total;
        });
        halfway.resize(self.digits.len() * states, 0.0);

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
            for k in 1..self.digits.len() {
                let (done, next) = halfway[(k - 1) * states..][..2 * states].split_at_mut(states);
                self.digits[k - 1].carry::<false>(
                    table,
                    if k == 1 { earlier } else { done },
                    next,
                    add,
                );
            }
            let counts = &mut counts[steps.table_of(row) * self.entries..];
            for (k, digit) in self.digits.iter().enumerate().rev() {
                let before = if k == 0 { earlier } else { &halfway[k * states..][..states] };
                digit.count(table, (before, &message), counts);
                digit.carry::<true>(table, &message, &mut spare, add);
                std::mem::swap(&mut message, &mut spare);
            }
        }
        totals
    }
}
