//! Grouping by average linkage.

use crate::error::check_symmetric;
use crate::forest::Partition;
use crate::{GraphError, Matrix};

/// Cuts the variables into `groups` groups, and returns a label for each.
///
/// Linkage starts from single variables, and keeps merging the two groups with the highest mean
/// `similarity` between them. Unlike the parts of a forest, groups do not chain together through
/// one strong pair. Labels count up in order of first appearance.
pub fn average_linkage(similarity: &Matrix, groups: usize) -> Result<Vec<usize>, GraphError> {
    let nodes = similarity.rows();
    check_symmetric(similarity, nodes)?;
    if !(1..=nodes).contains(&groups) {
        return Err(GraphError::Groups { groups, nodes });
    }
    let (mut mean, mut sizes) = (similarity.clone(), vec![1.0; nodes]);
    let (mut alive, mut parts): (Vec<usize>, _) = ((0..nodes).collect(), Partition::new(nodes));
    while alive.len() > groups {
        let mut best = (alive[0], alive[1]);
        for (k, &u) in alive.iter().enumerate() {
            for &v in &alive[k + 1..] {
                if mean[(u, v)] > mean[best] {
                    best = (u, v);
                }
            }
        }
        let (u, v) = best;
        alive.retain(|&k| k != v);
        for &k in &alive {
            mean[(u, k)] =
                (sizes[u] * mean[(u, k)] + sizes[v] * mean[(v, k)]) / (sizes[u] + sizes[v]);
            mean[(k, u)] = mean[(u, k)];
        }
        sizes[u] += sizes[v];
        parts.join(u, v);
    }
    Ok(parts.labels())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_strong_pair_does_not_chain_two_groups() {
        let similarity = Matrix::from_fn(5, 5, |u, v| match (u.min(v), u.max(v)) {
            (0..=2, 0..=2) => 0.9,
            (2, 3) => 0.4,
            (3, 4) => 0.3,
            _ => 0.0,
        });
        assert_eq!(average_linkage(&similarity, 2).unwrap(), [0, 0, 0, 1, 1]);
        assert_eq!(average_linkage(&similarity, 5).unwrap(), [0, 1, 2, 3, 4]);
        assert!(average_linkage(&similarity, 6).is_err());
    }
}
