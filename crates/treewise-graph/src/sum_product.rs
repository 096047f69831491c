//! Exact inference on a forest of discrete variables.

use treewise_linalg::internal::{add_scaled, dot};

use crate::{Forest, GraphError, Matrix};

/// What [`sum_product`] finds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Beliefs {
    /// The probability of each state of each node.
    pub marginals: Vec<Vec<f64>>,
    /// The logarithm of the sum, over all joint states, of the product of the potentials.
    pub log_total: f64,
}

/// Scales `values` to a sum of one, and returns the logarithm of what it was.
fn rescale(values: &mut [f64]) -> Result<f64, GraphError> {
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
    Some(total.ln()).filter(|log| log.is_finite()).ok_or(GraphError::Impossible)
}

/// The marginals of the distribution that is in proportion to the product of some potentials.
///
/// `nodes` has one for each state of each node. `edges` has a table for each of the forest's edges
/// (u, v) in turn, with a row for each state of u and a column for each state of v.
///
/// ```
/// use treewise_graph::{Forest, Matrix, sum_product};
///
/// // The first coin shows heads, and the second agrees with it nine times in ten.
/// let agree = Matrix::from_fn(2, 2, |a, b| if a == b { 0.9 } else { 0.1 });
/// let beliefs = sum_product(&Forest::new(2, [(0, 1)])?, &[vec![1.0, 0.0], vec![1.0; 2]], &[agree])?;
/// assert!((beliefs.marginals[1][0] - 0.9).abs() < 1e-12);
/// # Ok::<(), treewise_graph::GraphError>(())
/// ```
pub fn sum_product(
    forest: &Forest,
    nodes: &[Vec<f64>],
    edges: &[Matrix],
) -> Result<Beliefs, GraphError> {
    let fits = |(&(u, v), table): (&(usize, usize), &Matrix)| {
        (table.rows(), table.columns()) == (nodes[u].len(), nodes[v].len())
    };
    let mut values = nodes.iter().flatten().chain(edges.iter().flat_map(Matrix::as_slice));
    let is_valid = (nodes.len(), edges.len()) == (forest.nodes(), forest.edges().len())
        && forest.edges().iter().zip(edges).all(fits)
        && values.all(|value| (0.0..f64::INFINITY).contains(value));
    if !is_valid {
        return Err(GraphError::Potentials);
    }
    let (rooted, mut above) = (forest.rooted(&[])?, vec![0; nodes.len()]);
    for (at, &(u, v)) in forest.edges().iter().enumerate() {
        above[if rooted.parents()[v] == Some(u) { v } else { u }] = at;
    }
    // Sums the table above `child` over the states of `from`, which is either of its ends.
    let send = |child: usize, from: usize, weights: &[f64]| {
        let table = &edges[above[child]];
        if forest.edges()[above[child]].1 == from {
            return (0..table.rows()).map(|state| dot(table.row(state), weights)).collect();
        }
        let mut message = vec![0.0; table.columns()];
        weights
            .iter()
            .enumerate()
            .for_each(|(state, &weight)| add_scaled(&mut message, weight, table.row(state)));
        message
    };
    let multiply = |belief: &mut [f64], message: &[f64]| {
        belief.iter_mut().zip(message).for_each(|(entry, factor)| *entry *= factor);
        rescale(belief)
    };
    let (mut marginals, mut sent, mut log_total) =
        (nodes.to_vec(), vec![Vec::new(); nodes.len()], 0.0);
    for &node in rooted.order().iter().rev() {
        log_total += rescale(&mut marginals[node])?;
        if let Some(parent) = rooted.parents()[node] {
            sent[node] = send(node, node, &marginals[node]);
            log_total += multiply(&mut marginals[parent], &sent[node])?;
        }
    }
    for &node in rooted.order() {
        if let Some(parent) = rooted.parents()[node] {
            let others = marginals[parent].iter().zip(&sent[node]).map(|(belief, &from_child)| {
                if from_child > 1e-300 { belief / from_child } else { 0.0 }
            });
            let message = send(node, parent, &others.collect::<Vec<_>>());
            multiply(&mut marginals[node], &message)?;
        }
    }
    Ok(Beliefs { marginals, log_total })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_matches_a_sum_over_all_joint_states() {
        let (forest, states) =
            (Forest::new(6, [(3, 0), (3, 1), (1, 4), (2, 5)]).unwrap(), [2, 3, 1, 4, 2, 3]);
        let potential = |k: usize| (((k * k) as f64).sin() + 0.8).max(0.0);
        let nodes: Vec<Vec<f64>> =
            (0..6).map(|u| (0..states[u]).map(|a| potential(u + 7 * a)).collect()).collect();
        let table = |&(u, v): &(usize, usize)| {
            Matrix::from_fn(states[u], states[v], |a, b| potential(u + 3 * a + 11 * b + v))
        };
        let edges: Vec<Matrix> = forest.edges().iter().map(table).collect();
        let mut sums = states.map(|count| vec![0.0; count]);
        for code in 0..states.iter().product::<usize>() {
            let state = |u: usize| code / states[..u].iter().product::<usize>() % states[u];
            let pairs = forest
                .edges()
                .iter()
                .zip(&edges)
                .map(|(&(u, v), table)| table[(state(u), state(v))]);
            let weight: f64 = (0..6).map(|u| nodes[u][state(u)]).chain(pairs).product();
            (0..6).for_each(|u| sums[u][state(u)] += weight);
        }
        let (beliefs, total) =
            (sum_product(&forest, &nodes, &edges).unwrap(), sums[0].iter().sum::<f64>());
        assert!((beliefs.log_total - total.ln()).abs() < 1e-12);
        let mut both = beliefs.marginals.iter().flatten().zip(sums.iter().flatten());
        assert!(both.all(|(found, sum)| (found - sum / total).abs() < 1e-12));
        assert_eq!(sum_product(&forest, &nodes, &edges[1..]), Err(GraphError::Potentials));
        assert_eq!(sum_product(&Forest::empty(1), &[vec![0.0]], &[]), Err(GraphError::Impossible));
    }
}
