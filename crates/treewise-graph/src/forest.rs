//! Undirected and rooted forests.

use crate::GraphError;

/// Which nodes are joined so far.
pub(crate) struct Partition(Vec<usize>);

impl Partition {
    pub(crate) fn new(nodes: usize) -> Self {
        Self((0..nodes).collect())
    }

    fn find(&mut self, mut node: usize) -> usize {
        while self.0[node] != node {
            self.0[node] = self.0[self.0[node]];
            node = self.0[node];
        }
        node
    }

    /// Joins the parts of `u` and `v`. Returns whether they were apart.
    pub(crate) fn join(&mut self, u: usize, v: usize) -> bool {
        let (a, b) = (self.find(u), self.find(v));
        self.0[a.max(b)] = a.min(b);
        a != b
    }

    /// A label for each node, counting up in order of first appearance.
    pub(crate) fn labels(mut self) -> Vec<usize> {
        let (mut labels, mut next) = (Vec::with_capacity(self.0.len()), 0..);
        for node in 0..self.0.len() {
            // A part is named after its lowest node, which therefore has its label already.
            let first = labels.get(self.find(node)).copied();
            labels.extend(first.or_else(|| next.next()));
        }
        labels
    }
}

/// An undirected graph without cycles, on nodes that count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forest {
    nodes: usize,
    edges: Vec<(usize, usize)>,
}

impl Forest {
    /// A forest with the given edges, in any order and direction.
    pub fn new(
        nodes: usize,
        edges: impl IntoIterator<Item = (usize, usize)>,
    ) -> Result<Self, GraphError> {
        let edges: Vec<_> = edges.into_iter().collect();
        let mut parts = Partition::new(nodes);
        for &(u, v) in &edges {
            if u.max(v) >= nodes {
                return Err(GraphError::Node { node: u.max(v), nodes });
            }
            if !parts.join(u, v) {
                return Err(GraphError::Cycle(u, v));
            }
        }
        Ok(Self::from_acyclic(nodes, edges))
    }

    pub(crate) fn from_acyclic(nodes: usize, mut edges: Vec<(usize, usize)>) -> Self {
        edges.iter_mut().for_each(|edge| *edge = (edge.0.min(edge.1), edge.0.max(edge.1)));
        edges.sort_unstable();
        Self { nodes, edges }
    }

    /// A forest without edges.
    pub fn empty(nodes: usize) -> Self {
        Self { nodes, edges: Vec::new() }
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// The edges in ascending order, each with its lower node first.
    pub fn edges(&self) -> &[(usize, usize)] {
        &self.edges
    }

    /// The nodes that share an edge with `node`, in ascending order.
    pub fn neighbours(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
        let touching = self.edges.iter().filter(move |&&(u, v)| u == node || v == node);
        touching.map(move |&(u, v)| u + v - node)
    }

    /// A label for each node's connected part, counting up in order of first appearance.
    pub fn groups(&self) -> Vec<usize> {
        let mut parts = Partition::new(self.nodes);
        for &(u, v) in &self.edges {
            parts.join(u, v);
        }
        parts.labels()
    }

    /// Directs each tree away from the first of `roots` in it, or else from its lowest node.
    pub fn rooted(&self, roots: &[usize]) -> Result<RootedForest, GraphError> {
        if let Some(&node) = roots.iter().find(|&&node| node >= self.nodes) {
            return Err(GraphError::Node { node, nodes: self.nodes });
        }
        let mut adjacent = vec![Vec::new(); self.nodes];
        for &(u, v) in &self.edges {
            adjacent[u].push(v);
            adjacent[v].push(u);
        }
        let (mut parents, mut seen) = (vec![None; self.nodes], vec![false; self.nodes]);
        let mut order = Vec::with_capacity(self.nodes);
        for root in roots.iter().copied().chain(0..self.nodes) {
            let mut waiting = vec![(root, None)];
            while let Some((node, parent)) = waiting.pop() {
                if !std::mem::replace(&mut seen[node], true) {
                    parents[node] = parent;
                    order.push(node);
                    waiting.extend(adjacent[node].iter().rev().map(|&child| (child, Some(node))));
                }
            }
        }
        Ok(RootedForest { parents, order })
    }
}

/// A forest whose edges point away from a root in each tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RootedForest {
    parents: Vec<Option<usize>>,
    order: Vec<usize>,
}

impl RootedForest {
    /// Each node's parent, or `None` for a root.
    pub fn parents(&self) -> &[Option<usize>] {
        &self.parents
    }

    /// Every node, depth first, so that parents come before their children.
    pub fn order(&self) -> &[usize] {
        &self.order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cycles_and_unknown_nodes_are_refused() {
        assert_eq!(Forest::new(3, [(0, 1), (1, 2), (2, 0)]), Err(GraphError::Cycle(2, 0)));
        assert_eq!(Forest::new(3, [(1, 1)]), Err(GraphError::Cycle(1, 1)));
        assert_eq!(Forest::new(3, [(0, 3)]), Err(GraphError::Node { node: 3, nodes: 3 }));
    }

    #[test]
    fn rooting_puts_parents_first() {
        let forest = Forest::new(6, [(4, 2), (0, 2), (5, 1)]).unwrap();
        assert_eq!(forest.groups(), [0, 1, 0, 2, 0, 1]);
        assert_eq!(forest.neighbours(2).collect::<Vec<_>>(), [0, 4]);
        let rooted = forest.rooted(&[4]).unwrap();
        assert_eq!(rooted.parents(), [Some(2), None, Some(4), None, None, Some(1)]);
        assert_eq!(rooted.order(), [4, 2, 0, 1, 5, 3]);
    }
}
