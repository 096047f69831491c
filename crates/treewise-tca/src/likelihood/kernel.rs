//! A factor's log density on a block of samples, with its derivatives in the parameters and in the
//! components themselves.

use treewise_linalg::internal::{Isa, Lanes, Signals, Simd, dispatch};

use super::factor::{Factor, MOST_EXPERTS, MOST_TARGETS};

const MOST_VARIABLES: usize = 2 + MOST_TARGETS;
const MOST_PARAMETERS: usize = MOST_EXPERTS * (1 + MOST_TARGETS * (MOST_TARGETS + 3) / 2);

/// Where the derivatives of the weighted log density are added.
pub(super) struct Derivatives<'a> {
    pub(super) weights: &'a [f32],
    /// In each sample of each component.
    pub(super) scores: &'a mut Signals,
    pub(super) parameters: &'a mut [f64],
}

/// Adds each sample's log density under `parameters` to `logs`, less ln 2π / 2 for each target.
pub(super) fn add_factor(
    (factor, parameters): (&Factor, &[f64]),
    components: &Signals,
    logs: &mut [f32],
    derivatives: Option<Derivatives<'_>>,
) {
    // With the sizes known, the loops over variables unroll into registers.
    macro_rules! sized {
        ($($inputs:literal $targets:literal),*) => {
            match (factor.inputs(), factor.targets.len()) {
                $(($inputs, $targets) => dispatch!(Isa::best(), simd => {
                    run::<_, $inputs, $targets>(simd, (factor, parameters), components, logs, derivatives)
                }),)*
                _ => unreachable!("a factor has a parent and one target, or a few targets"),
            }
        };
    }
    sized!(2 1, 1 1, 1 2, 1 3, 1 4, 1 5)
}

#[inline(always)]
fn run<S: Simd, const INPUTS: usize, const TARGETS: usize>(
    simd: S,
    (factor, parameters): (&Factor, &[f64]),
    components: &Signals,
    logs: &mut [f32],
    mut derivatives: Option<Derivatives<'_>>,
) {
    let place = |a: usize| INPUTS * (1 + a) + a * (a + 1) / 2;
    let (stride, zero) = (place(TARGETS), Lanes::splat(simd, 0.0));
    let experts = (parameters.len() / stride).min(MOST_EXPERTS);
    // Each log deviation gives way to the reciprocal of the deviation.
    let (mut own, mut heights) = ([0.0_f32; MOST_PARAMETERS], [0.0_f32; MOST_EXPERTS]);
    own.iter_mut().zip(parameters).for_each(|(own, &value)| *own = value as f32);
    for (k, a) in (0..experts).flat_map(|k| (0..TARGETS).map(move |a| (k, a))) {
        heights[k] -= own[k * stride + place(a)];
        own[k * stride + place(a)] = (-own[k * stride + place(a)]).exp();
    }
    let mut signals = [0; MOST_VARIABLES];
    signals[1..]
        .iter_mut()
        .zip(factor.parent.iter().chain(&factor.targets))
        .for_each(|(to, &u)| *to = u);
    let mut sums = [zero; MOST_PARAMETERS];
    let (mut priors, mut joints, mut residuals) =
        ([zero; MOST_EXPERTS], [zero; MOST_EXPERTS], [[zero; TARGETS]; MOST_EXPERTS]);

    for at in (0..components.padded()).step_by(Lanes::<S>::WIDTH) {
        let mut v = [Lanes::splat(simd, 1.0); MOST_VARIABLES];
        for j in 1..INPUTS + TARGETS {
            v[j] = Lanes::load(simd, components.get(signals[j]), at);
        }
        let [mut top_prior, mut top_joint] = [Lanes::splat(simd, f32::MIN); 2];
        for k in 0..experts {
            let own = &own[k * stride..][..stride];
            priors[k] = if INPUTS == 2 { v[1].mul_add(own[1], own[0]) } else { zero + own[0] };
            joints[k] = priors[k] + heights[k];
            for a in 0..TARGETS {
                let mut left = v[INPUTS + a];
                for j in 0..INPUTS + a {
                    left = v[j].mul_add(-own[place(a) + 1 + j], left);
                }
                residuals[k][a] = left * own[place(a)];
                joints[k] = residuals[k][a].mul_add(residuals[k][a] * -0.5, joints[k]);
            }
            (top_prior, top_joint) = (top_prior.max(priors[k]), top_joint.max(joints[k]));
        }
        let (mut all_priors, mut all_joints) = (zero, zero);
        for k in 0..experts {
            priors[k] = (priors[k] - top_prior).exp();
            joints[k] = (joints[k] - top_joint).exp();
            (all_priors, all_joints) = (all_priors + priors[k], all_joints + joints[k]);
        }
        let per_prior = all_priors.recip();
        (Lanes::load(simd, logs, at) + (top_joint - top_prior) + (all_joints * per_prior).ln())
            .store(logs, at);

        let Some(Derivatives { weights, scores, .. }) = &mut derivatives else { continue };
        let weight = Lanes::load(simd, weights, at);
        let (per_prior, per_joint, mut slopes) =
            (weight * per_prior, weight * all_joints.recip(), [zero; MOST_VARIABLES]);
        for k in 0..experts {
            let (own, sums) = (&own[k * stride..][..stride], &mut sums[k * stride..][..stride]);
            let posterior = joints[k] * per_joint;
            let surprise = posterior - priors[k] * per_prior;
            for j in 0..INPUTS {
                sums[j] = surprise.mul_add(v[j], sums[j]);
                slopes[j] = surprise.mul_add(own[j], slopes[j]);
            }
            for a in 0..TARGETS {
                let weighted = posterior * residuals[k][a];
                sums[place(a)] += weighted * residuals[k][a] - posterior;
                let pull = weighted * own[place(a)];
                slopes[INPUTS + a] = slopes[INPUTS + a] - pull;
                for j in 0..INPUTS + a {
                    sums[place(a) + 1 + j] = pull.mul_add(v[j], sums[place(a) + 1 + j]);
                    slopes[j] = pull.mul_add(own[place(a) + 1 + j], slopes[j]);
                }
            }
        }
        for j in 1..INPUTS + TARGETS {
            let score = scores.get_mut(signals[j]);
            (Lanes::load(simd, score, at) + slopes[j]).store(score, at);
        }
    }
    if let Some(derivatives) = derivatives {
        for (out, sum) in derivatives.parameters.iter_mut().zip(&sums) {
            *out += sum.sum();
        }
    }
}
