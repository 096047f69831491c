//! The weights that combine the learners' held-out scores best. None is negative.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, dot};

use crate::loss::Targets;

const MOST_STEPS: usize = 8;

/// `centre`, plus each weight times its member's distance from that.
pub(crate) fn blended(centre: &[f32], members: &[&[f32]], weights: &[f64]) -> Vec<f32> {
    let mut sums = centre.to_vec();
    for (member, &weight) in members.iter().zip(weights).filter(|(_, weight)| **weight > 0.0) {
        for ((sum, score), centre) in sums.iter_mut().zip(*member).zip(centre) {
            *sum += weight as f32 * (score - centre);
        }
    }
    sums
}

/// The minimum of ½ wᵀ H w - bᵀ w where no weight is negative. There are few, so each set is tried.
fn least_non_negative(curvature: &Matrix, pull: &[f64]) -> Vec<f64> {
    let (mut best, mut most) = (vec![0.0; pull.len()], 0.0);
    for set in 1..1_usize << pull.len() {
        let used = |k: usize| (set >> k & 1) as f64;
        let part =
            Matrix::from_fn(pull.len(), pull.len(), |a, b| used(a) * used(b) * curvature[(a, b)]);
        let mut weights: Vec<f64> = (0..pull.len()).map(|k| used(k) * pull[k]).collect();
        Semidefinite::new(part).solve(&mut weights);
        if weights.iter().all(|&weight| weight >= 0.0) && dot(&weights, pull) > most {
            (most, best) = (dot(&weights, pull), weights);
        }
    }
    best
}

/// The weights of `members` for the rows that have `row_weights`, and the loss of their blend.
pub(crate) fn blend(
    targets: &Targets,
    row_weights: &[f32],
    centre: &[f32],
    members: &[&[f32]],
) -> (Vec<f64>, f64) {
    let (count, stride) = (members.len(), targets.stride());
    let loss = |weights: &[f64]| targets.total(&blended(centre, members, weights), row_weights);
    // From the best single member, so that the blend is never worse than that.
    let alone = |k: usize| Vec::from_iter((0..count).map(|j| f64::from(j == k)));
    let starts = (0..=count).map(alone).map(|weights| (loss(&weights), weights));
    let starts = starts.filter(|start| start.0.is_finite());
    let (mut least, mut weights) =
        starts.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::MAX, alone(count)));
    let (mut found, mut moves) = (targets.derivatives(), vec![0.0; count]);
    for _ in 0..MOST_STEPS {
        targets.evaluate(&blended(centre, members, &weights), &mut found);
        let (mut curvature, mut pull) = (Matrix::zeros(count, count), vec![0.0; count]);
        for at in (0..centre.len()).filter(|at| row_weights[at % stride] > 0.0) {
            let weight = f64::from(row_weights[at % stride]);
            moves.iter_mut().zip(members).for_each(|(d, s)| *d = f64::from(s[at] - centre[at]));
            let bend = weight * f64::from(found.curvatures[at]);
            let wanted = bend * dot(&moves, &weights) - weight * f64::from(found.gradients[at]);
            for a in 0..count {
                pull[a] += moves[a] * wanted;
                (0..=a).for_each(|b| curvature[(a, b)] += bend * moves[a] * moves[b]);
            }
        }
        let goal = least_non_negative(&curvature, &pull);
        let towards = |share: f64| {
            Vec::from_iter(weights.iter().zip(&goal).map(|(now, goal)| now + share * (goal - now)))
        };
        let mut tries = [1.0, 0.5, 0.2].into_iter().map(towards).map(|next| (loss(&next), next));
        let Some(better) = tries.find(|next| next.0 < least * (1.0 - 1e-5)) else { break };
        (least, weights) = better;
    }
    (weights, least)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loss::Loss;

    #[test]
    fn an_exact_blend_is_found_and_a_harmful_member_gets_nothing() {
        let wave = |pace: f32| Vec::from_iter((0..320).map(|i| (pace * i as f32).sin()));
        let (a, b) = (wave(0.3), wave(1.1));
        let values: Vec<f32> = a.iter().zip(&b).map(|(a, b)| 0.25 * a + 0.75 * b).collect();
        let contrary: Vec<f32> = values.iter().zip(wave(2.0)).map(|(y, noise)| noise - y).collect();
        let (zeros, ones) = (vec![0.0; 320], vec![1.0; 320]);
        let targets =
            Targets { loss: Loss::Squared, values, exact: ones.clone(), offsets: zeros.clone() };
        let (weights, loss) = blend(&targets, &ones, &zeros, &[&a, &contrary, &b]);
        assert!(weights.iter().zip([0.25, 0.0, 0.75]).all(|(a, b)| (a - b).abs() < 1e-5));
        assert!(loss < 1e-8);
    }
}
