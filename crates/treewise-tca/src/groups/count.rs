//! Cutting components into a given number of groups.

use treewise_graph::{GraphError, average_linkage};
use treewise_linalg::internal::pairs;

use crate::Matrix;

/// Average linkage, after which each component joins the group that it depends on most.
///
/// Linkage never undoes a merge, so one strong pair early on can drag a component into a group
/// with which it has little else to do.
pub(crate) fn cut(dependence: &Matrix, groups: usize) -> Result<Vec<usize>, GraphError> {
    let mut labels = average_linkage(dependence, groups)?;
    // Moves can go round in a circle, so the passes are counted.
    for _ in 0..10 {
        let before = labels.clone();
        for u in 0..labels.len() {
            let mut others = vec![(0.0, 0.0); groups];
            for (v, &label) in labels.iter().enumerate().filter(|&(v, _)| v != u) {
                others[label] = (others[label].0 + dependence[(u, v)], others[label].1 + 1.0);
            }
            // The mean is NaN for a component that is alone, which keeps it there.
            let mean = |group: usize| others[group].0 / others[group].1;
            let closer = |best, group| if mean(group) > mean(best) { group } else { best };
            labels[u] = (0..groups).fold(labels[u], closer);
        }
        if labels == before {
            break;
        }
    }
    Ok(super::in_order(&labels))
}

/// The number of groups whose cut stands out most.
pub(crate) fn best_count(dependence: &Matrix) -> Result<usize, GraphError> {
    let mut best = (f64::NEG_INFINITY, 2);
    for groups in 2..dependence.rows().min(25) {
        let score = modularity(dependence, &cut(dependence, groups)?);
        if score > best.0 {
            best = (score, groups);
        }
    }
    Ok(best.1)
}

/// How much more dependence lies within the groups than their members' totals would give by chance.
fn modularity(dependence: &Matrix, labels: &[usize]) -> f64 {
    let totals: Vec<f64> = (0..labels.len()).map(|u| dependence.row(u).iter().sum()).collect();
    let whole: f64 = totals.iter().sum();
    let within = pairs(labels.len()).filter(|&(u, v)| labels[u] == labels[v]);
    within.map(|(u, v)| dependence[(u, v)] - totals[u] * totals[v] / whole).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_strong_pair_does_not_drag_a_component_along() {
        // 0, 1 and 2 belong together, and so do 3 and 4; 2 and 3 are a strong pair.
        let ties = [(0, 1, 9.0), (0, 2, 4.5), (1, 2, 4.5), (2, 3, 5.0), (3, 4, 3.0)];
        let mut dependence = Matrix::zeros(5, 5);
        for (u, v, tie) in ties {
            (dependence[(u, v)], dependence[(v, u)]) = (tie, tie);
        }
        assert_eq!(average_linkage(&dependence, 2).unwrap(), [0, 0, 0, 0, 1]);
        assert_eq!(cut(&dependence, 2).unwrap(), [0, 0, 0, 1, 1]);
        assert_eq!(cut(&dependence, 5).unwrap(), [0, 1, 2, 3, 4]);
    }
}
