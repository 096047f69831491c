//! The shape of a tree, and how its size is chosen.

use crate::data::error::{HmeError, at_most, require};
use crate::engine::node_set::MOST_CHILDREN;

const MOST_EXPERTS: usize = 1024;

/// The branching of a tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The children of each node, parents before children and each subtree in one piece.
    counts: Vec<usize>,
}

impl Shape {
    /// One gate over this many experts. One expert alone is a generalised linear model.
    pub fn experts(experts: usize) -> Self {
        Self::balanced(1, experts)
    }

    /// `depth` levels of gates that each have `branching` children.
    pub fn balanced(depth: usize, branching: usize) -> Self {
        let mut shape = Self { counts: vec![0] };
        for _ in 0..depth.min(MOST_EXPERTS) {
            // Past the limit a fit refuses the shape, so the rest need not be built.
            if shape.expert_count() <= MOST_EXPERTS {
                shape = Self::gate(vec![shape; branching.min(MOST_EXPERTS + 1)]);
            }
        }
        shape
    }

    /// A gate over these subtrees.
    pub fn gate(children: impl IntoIterator<Item = Self>) -> Self {
        let children: Vec<Self> = children.into_iter().collect();
        if children.is_empty() || children.iter().any(|child| child.counts.is_empty()) {
            return Self::default();
        }
        let root = (children.len() > 1).then_some(children.len());
        Self {
            counts: root.into_iter().chain(children.into_iter().flat_map(|c| c.counts)).collect(),
        }
    }

    pub(crate) fn expert_count(&self) -> usize {
        self.counts.iter().filter(|&&count| count == 0).count()
    }

    pub(crate) fn counts(&self) -> &[usize] {
        &self.counts
    }

    pub(crate) fn widest(&self) -> usize {
        self.counts.iter().copied().max().unwrap_or(0)
    }

    /// The root's subtrees.
    pub(crate) fn children(&self) -> Vec<Self> {
        let (mut children, mut open) = (Vec::<Self>::new(), 0);
        for &count in &self.counts[1..] {
            if open == 0 {
                children.push(Self::default());
                open = 1;
            }
            children.last_mut().expect("one was just opened").counts.push(count);
            open = open + count - 1;
        }
        children
    }

    pub(super) fn check(&self) -> Result<(), HmeError> {
        require(self.expert_count() > 0, "a tree needs at least one expert under each gate")?;
        require(self.expert_count() <= MOST_EXPERTS, "a tree has at most 1024 experts; use fewer")?;
        at_most("children of one gate", self.widest(), MOST_CHILDREN)
    }
}

/// How the tree's size is chosen. A [`Shape`] converts into it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Size {
    /// Cross-validation chooses depth and shrinkage, and averages trees where that predicts better.
    #[default]
    Automatic,
    /// The one of these shapes with the least description length (BIC).
    Among(Vec<Shape>),
    /// One binary tree, grown and pruned by description length.
    Grown,
    /// One binary tree, started from a CART tree that is pruned on held-out rows.
    Cart,
}

impl From<Shape> for Size {
    fn from(shape: Shape) -> Self {
        Self::Among(vec![shape])
    }
}
