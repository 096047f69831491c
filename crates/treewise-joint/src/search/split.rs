//! Starts for a mixture with more experts, or with one less.

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::{Rng, SortByNumber};
use treewise_linalg::internal::{add_scaled, dot, normalise};

use super::node::Candidate;
use crate::factor::{Factor, Head, Rows, Sums, log_sum};

/// An expert is split by its residuals, or by a gate.
pub(super) const WAYS: usize = 2;
/// The rows that choose the splits.
const SAMPLED_ROWS: usize = 512;

/// One row, as one expert sees it.
struct Member<'a> {
    weight: f64,
    score: f64,
    scale: f64,
    /// The whitened linear features.
    features: &'a [f64],
}

/// One expert's coefficients.
#[derive(Clone)]
struct Coefficients {
    gate: Vec<f64>,
    mean: Vec<f64>,
    offset: f64,
}

fn experts_of(factor: &Factor) -> Vec<Coefficients> {
    let (shape, all) = (factor.shape(), &factor.coefficients);
    let expert = |k: usize| Coefficients {
        gate: all[shape.row(k)].to_vec(),
        mean: all[shape.row(shape.experts() + k)].to_vec(),
        offset: all[shape.offsets() + k],
    };
    (0..shape.experts()).map(expert).collect()
}

fn with_experts(factor: &Factor, experts: &[Coefficients]) -> Factor {
    let (shape, old) = (factor.shape(), &factor.coefficients);
    let mut coefficients = Vec::from_iter(experts.iter().flat_map(|expert| expert.gate.clone()));
    coefficients.extend(experts.iter().flat_map(|expert| expert.mean.clone()));
    coefficients.extend(&old[shape.row(shape.narrow())]);
    coefficients.extend(experts.iter().map(|expert| expert.offset).chain(old.last().copied()));
    Factor { head: Head::Experts(experts.len()), coefficients, ..factor.clone() }
}

/// A score in the whitened features that halves the `members`, along the direction in which their
/// residuals bend most. A few steps of power iteration from a random start find it.
fn halving_score(members: &[Member<'_>], rng: &mut Rng) -> Vec<f64> {
    let (size, total) =
        (members[0].features.len(), members.iter().map(|row| row.weight).sum::<f64>() + 1e-9);
    let mut centre = vec![0.0; size];
    members.iter().for_each(|row| add_scaled(&mut centre, row.weight / total, row.features));
    let along = |row: &Member<'_>, direction: &[f64]| {
        dot(row.features, direction) - dot(&centre, direction)
    };
    let mut direction = Vec::from_iter((0..size).map(|_| rng.sample::<f64, _>(StandardNormal)));
    for _ in 0..3 {
        let mut next = Vec::from_iter(direction.iter().map(|entry| 1e-6 * entry));
        for row in members {
            let pull = row.weight * row.score * along(row, &direction);
            add_scaled(&mut next, pull, row.features);
            add_scaled(&mut next, -pull, &centre);
        }
        normalise(&mut next);
        direction = next;
    }
    let variance =
        members.iter().map(|row| row.weight * along(row, &direction).powi(2)).sum::<f64>();
    direction.iter_mut().for_each(|entry| *entry /= (variance / total).sqrt().max(0.05));
    direction[0] -= dot(&centre, &direction);
    direction
}

/// A start in each of the ways, with so many `more` experts.
pub(super) fn split(
    rows: &Rows<'_>,
    current: &Candidate,
    more: usize,
    rng: &mut Rng,
) -> [Factor; WAYS] {
    let (factor, root) = (&current.estimate.factor, &current.inputs.root);
    let (mut row, mut experts) = (vec![0.0; rows.features.count()], Vec::new());
    let mut sampled = Vec::new();
    for k in 0..rows.count.min(SAMPLED_ROWS) {
        let i = if rows.count > SAMPLED_ROWS { rng.random_range(0..rows.count) } else { k };
        factor.features.iter().for_each(|&j| row[j] = rows.features.get(j)[i].into());
        factor.experts(&row, &mut experts);
        let mut white = Vec::from_iter(factor.features[..factor.linear].iter().map(|&j| row[j]));
        root.solve_lower(&mut white);
        let target = f64::from(rows.targets[i]);
        experts.iter_mut().for_each(|expert| expert.log_weight += expert.log_density(target));
        let total = log_sum(experts.iter().map(|expert| expert.log_weight));
        experts.iter_mut().for_each(|expert| expert.log_weight -= total);
        sampled.push((white, target, experts.clone()));
    }
    let members = |k: usize| {
        let each = sampled.iter().map(move |(features, target, experts)| Member {
            weight: experts[k].log_weight.exp(),
            score: experts[k].score(*target),
            scale: experts[k].scale,
            features,
        });
        each.collect::<Vec<_>>()
    };
    let mut all = Vec::from_iter((0..factor.shape().experts()).map(|k| {
        let members = members(k);
        let total = members.iter().map(|row| row.weight).sum::<f64>() + 1e-9;
        let scale = members.iter().map(|row| row.weight * row.scale).sum::<f64>() / total;
        // Large and wide experts have the most to gain.
        (total * scale.sqrt() * rng.random_range(0.4..1.0), k, scale, members)
    }));
    all.sort_falling(|entry| entry.0);
    let mut ways = [(); WAYS].map(|()| experts_of(factor));
    for (_, k, scale, members) in all.into_iter().take(more) {
        let mut score = halving_score(&members, rng);
        root.solve_upper(&mut score);
        for (way, experts) in ways.iter_mut().enumerate() {
            let mut halves = [experts[k].clone(), experts[k].clone()];
            for (half, sign) in halves.iter_mut().zip([-1.0, 1.0]) {
                half.gate[0] -= std::f64::consts::LN_2;
                if way == 0 || factor.linear == 1 {
                    half.mean[0] += sign * scale * [0.7, 0.1][way];
                    half.offset += [-0.3, 0.5 * sign][way];
                } else {
                    add_scaled(&mut half.gate, sign, &score);
                }
            }
            let [first, second] = halves;
            experts[k] = first;
            experts.push(second);
        }
    }
    ways.map(|experts| with_experts(factor, &experts))
}

/// The mixture without the expert that has the fewest rows, if it has several.
pub(super) fn without_least(rows: &Rows<'_>, current: &Candidate) -> Option<Factor> {
    let factor = &current.estimate.factor;
    let (shape, mut experts) = (factor.shape(), experts_of(factor));
    let mut sums = Sums::zeros(shape);
    (experts.len() > 1)
        .then(|| rows.pass(&current.inputs, &mut rows.workspace(factor), &mut sums, |_, _| ()))?;
    let shares = &sums.information[shape.outputs()..];
    experts.remove((0..experts.len()).min_by(|&a, &b| shares[a].total_cmp(&shares[b]))?);
    Some(with_experts(factor, &experts))
}
