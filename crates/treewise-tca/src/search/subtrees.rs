//! Choosing the subtrees that best separate the forest (appendix A.4 of the paper).

use treewise_core::internal::SortByNumber;
use treewise_density::internal::{GeneralisedVariance, feature_map};
use treewise_linalg::internal::{Isa, Signals, combine, map_indices};

use crate::{Forest, Kgv, Matrix};

/// The largest separator, and how many of the best have their branches optimised in each round.
const MOST_NODES: usize = 3;
const KEPT: usize = 3;

/// Every connected set of up to three nodes.
fn small_subtrees(forest: &Forest) -> Vec<Vec<usize>> {
    let mut all: Vec<Vec<usize>> = (0..forest.nodes()).map(|u| vec![u]).collect();
    for size in 1..MOST_NODES {
        for set in all.clone().iter().filter(|set| set.len() == size) {
            let near = set.iter().flat_map(|&u| forest.neighbours(u)).filter(|v| !set.contains(v));
            all.extend(near.map(|v| [&set[..], &[v]].concat()));
        }
        all.iter_mut().for_each(|set| set.sort_unstable());
        all.sort();
        all.dedup();
    }
    all
}

/// The connected parts that are left without `separator`.
fn branches(forest: &Forest, separator: &[usize]) -> Vec<Vec<usize>> {
    let edges = forest
        .edges()
        .iter()
        .copied()
        .filter(|(u, v)| !separator.contains(u) && !separator.contains(v));
    let groups = Forest::new(forest.nodes(), edges).expect("fewer edges close no cycle").groups();
    let members = |group| {
        (0..groups.len()).filter(|u| groups[*u] == group && !separator.contains(u)).collect()
    };
    (0..groups.len()).map(members).filter(|members: &Vec<usize>| !members.is_empty()).collect()
}

/// The branches of the separators that leave them closest to conditionally independent, by the KGV.
pub(super) fn separated_branches(white: &Signals, w: &Matrix, forest: &Forest) -> Vec<Vec<usize>> {
    let (all, mut components) =
        ((0..w.rows()).collect::<Vec<_>>(), Signals::zeros(w.rows(), white.samples()));
    combine(Isa::best(), w, &all, white, &mut components);
    let map = feature_map(Kgv::default().width(1.0), Isa::best()).expect("the width is in range");
    let (variance, separators) =
        (GeneralisedVariance::new(map, &components), small_subtrees(forest));
    let whole = variance.information(&all);
    let mut ranked = map_indices(separators.len(), 1, |k| {
        let (in_separator, parts) =
            (variance.information(&separators[k]), branches(forest, &separators[k]));
        let within = |part: &Vec<usize>| {
            let mut both = [&separators[k][..], part].concat();
            both.sort_unstable();
            variance.information(&both) - in_separator
        };
        // The estimate's bias grows with the pairs that the separator parts.
        let sizes = parts.iter().map(Vec::len);
        let parted =
            sizes.clone().sum::<usize>().pow(2) - sizes.map(|size| size * size).sum::<usize>();
        ((whole - in_separator - parts.iter().map(within).sum::<f64>()) / parted as f64, parts)
    });
    ranked.retain(|(_, parts)| parts.len() > 1);
    ranked.sort_rising(|entry| entry.0);
    ranked.into_iter().take(KEPT).flat_map(|(_, parts)| parts).collect()
}
