//! Each column's family, and how its values become the targets and the features of factors.

mod coding;
mod grid;
mod heaps;
mod learn;
mod levels;
mod numbers;
mod warp;

pub(crate) use self::coding::{Coded, Column, Latent};
pub(crate) use self::grid::tallies;
pub(crate) use self::learn::{Learnt, spread_rows};
