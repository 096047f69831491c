//! A factor's log density on a block of samples, with its derivatives in the parameters and in the
//! components themselves.

use treewise_hme::internal::log_sum;
use treewise_linalg::internal::{Isa, Lanes, Signals, Simd, dispatch};

use super::factor::{Factor, MOST_EXPERTS, MOST_TARGETS, place};

const MOST_VARIABLES: usize = 2 + MOST_TARGETS;

/// Where the derivatives of the weighted log density are added.
pub(super) struct Derivatives<'a> {
    pub(super) weights: &'a [f32],
    /// In each sample of each component.
    pub(super) scores: &'a mut Signals,
    pub(super) parameters: &'a mut [f64],
}

/// Adds each sample's log density under `parameters` to `logs`, less ln 2π / 2 for each target.
pub(super) fn add_factor(
    factor: &Factor,
    parameters: &[f64],
    components: &Signals,
    logs: &mut [f32],
    derivatives: Option<Derivatives<'_>>,
) {
    // With the sizes known, the loops over variables unroll into registers.
    macro_rules! sized {
        ($($inputs:literal $targets:literal),*) => {
            match (factor.inputs(), factor.targets.len()) {
                $(($inputs, $targets) => dispatch!(Isa::best(), simd => {
                    run::<_, $inputs, $targets, { place($inputs, $targets) }>(
                        simd, factor, parameters, components, logs, derivatives
                    )
                }),)*
                _ => unreachable!("a factor has a parent and one target, or a few targets"),
            }
        };
    }
    sized!(2 1, 1 1, 1 2, 1 3, 1 4, 1 5)
}

#[inline(always)]
fn run<S: Simd, const INPUTS: usize, const TARGETS: usize, const STRIDE: usize>(
    simd: S,
    factor: &Factor,
    parameters: &[f64],
    components: &Signals,
    logs: &mut [f32],
    mut derivatives: Option<Derivatives<'_>>,
) {
    let (place, zero) = (|a: usize| place(INPUTS, a), Lanes::splat(simd, 0.0));
    let parameters = parameters.as_chunks::<STRIDE>().0;
    let experts = parameters.len().min(MOST_EXPERTS);
    let (mut packed, mut log_constants) =
        ([[0.0_f32; STRIDE]; MOST_EXPERTS], [0.0_f32; MOST_EXPERTS]);
    let [mut priors, mut joints] = [[zero; MOST_EXPERTS]; 2];
    let total = log_sum(parameters.iter().map(|expert| expert[0]));
    for k in 0..experts {
        packed[k] = parameters[k].map(|value| value as f32);
        // Each log deviation is replaced by the reciprocal of the deviation.
        for a in 0..TARGETS {
            log_constants[k] -= packed[k][place(a)];
            packed[k][place(a)] = (-packed[k][place(a)]).exp();
        }
        // Without a parent, the priors are the same in every sample.
        if INPUTS == 1 {
            let log_prior = (parameters[k][0] - total) as f32;
            log_constants[k] += log_prior;
            priors[k] = Lanes::splat(simd, log_prior).exp();
        }
    }
    let mut signals = [0; MOST_VARIABLES];
    signals[1..]
        .iter_mut()
        .zip(factor.parent.iter().chain(&factor.targets))
        .for_each(|(to, &u)| *to = u);
    let mut sums = [[zero; STRIDE]; MOST_EXPERTS];
    let mut residuals = [[zero; TARGETS]; MOST_EXPERTS];

    for at in (0..components.padded()).step_by(Lanes::<S>::WIDTH) {
        let mut v = [Lanes::splat(simd, 1.0); MOST_VARIABLES];
        for j in 1..INPUTS + TARGETS {
            v[j] = Lanes::load(simd, components.get(signals[j]), at);
        }
        let [mut top_prior, mut top_joint] = [Lanes::splat(simd, f32::MIN); 2];
        for k in 0..experts {
            let expert = &packed[k];
            joints[k] = Lanes::splat(simd, log_constants[k]);
            if INPUTS == 2 {
                priors[k] = v[1].mul_add(expert[1], expert[0]);
                (top_prior, joints[k]) = (top_prior.max(priors[k]), joints[k] + priors[k]);
            }
            for a in 0..TARGETS {
                let mut error = v[INPUTS + a];
                for j in 0..INPUTS + a {
                    error = v[j].mul_add(-expert[place(a) + 1 + j], error);
                }
                residuals[k][a] = error * expert[place(a)];
                joints[k] = residuals[k][a].mul_add(residuals[k][a] * -0.5, joints[k]);
            }
            top_joint = top_joint.max(joints[k]);
        }
        let (mut all_priors, mut all_joints) = (zero, zero);
        for k in 0..experts {
            joints[k] = (joints[k] - top_joint).exp();
            all_joints += joints[k];
            if INPUTS == 2 {
                priors[k] = (priors[k] - top_prior).exp();
                all_priors += priors[k];
            }
        }
        let (top, per_prior) = match INPUTS {
            2 => (top_joint - top_prior, all_priors.recip()),
            _ => (top_joint, Lanes::splat(simd, 1.0)),
        };
        (Lanes::load(simd, logs, at) + top + (all_joints * per_prior).ln()).store(logs, at);

        let Some(Derivatives { weights, scores, .. }) = &mut derivatives else { continue };
        let weight = Lanes::load(simd, weights, at);
        let (per_prior, per_joint, mut slopes) =
            (weight * per_prior, weight * all_joints.recip(), [zero; MOST_VARIABLES]);
        for k in 0..experts {
            let (expert, sums) = (&packed[k], &mut sums[k]);
            let posterior = joints[k] * per_joint;
            let gate_slope = posterior - priors[k] * per_prior;
            for j in 0..INPUTS {
                sums[j] = gate_slope.mul_add(v[j], sums[j]);
                slopes[j] = gate_slope.mul_add(expert[j], slopes[j]);
            }
            for a in 0..TARGETS {
                let weighted = posterior * residuals[k][a];
                sums[place(a)] += weighted * residuals[k][a] - posterior;
                let mean_slope = weighted * expert[place(a)];
                slopes[INPUTS + a] = slopes[INPUTS + a] - mean_slope;
                for j in 0..INPUTS + a {
                    sums[place(a) + 1 + j] = mean_slope.mul_add(v[j], sums[place(a) + 1 + j]);
                    slopes[j] = mean_slope.mul_add(expert[place(a) + 1 + j], slopes[j]);
                }
            }
        }
        for j in 1..INPUTS + TARGETS {
            let score = scores.get_mut(signals[j]);
            (Lanes::load(simd, score, at) + slopes[j]).store(score, at);
        }
    }
    if let Some(derivatives) = derivatives {
        for (out, sum) in derivatives.parameters.iter_mut().zip(sums.as_flattened()) {
            *out += sum.sum();
        }
    }
}
