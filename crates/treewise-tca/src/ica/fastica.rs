//! Symmetric FastICA with the ln cosh contrast (Hyvärinen 1999).

use treewise_core::{RunError, Stop};
use treewise_linalg::internal::{Signals, nearest_orthogonal};

use super::tanh::tanh_moments;
use crate::Matrix;
use crate::iterations::Iterations;

/// Iterates from the rotation `w` until no row turns by more than the tolerance, in radians.
pub(super) fn fastica(
    white: &Signals,
    mut w: Matrix,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    while iterations.may_step()? {
        let mut moments = tanh_moments(white, &w, false);
        moments.slopes.iter().enumerate().for_each(|(u, slope)| moments.cross[(u, u)] -= slope);
        let Some(turn) = nearest_orthogonal(&moments.cross) else {
            iterations.end_stage(Stop::FactorisationFailed);
            break;
        };
        w = &turn * &w;
        let angle = (0..w.rows()).map(|u| turn[(u, u)].abs().min(1.0).acos()).fold(0.0, f64::max);
        iterations.count_traced(angle);
        if angle < tolerance {
            break;
        }
    }
    Ok(w)
}

#[cfg(test)]
mod tests {
    use treewise_core::Control;
    use treewise_core::internal::Run;

    use super::*;

    #[test]
    fn a_step_that_cannot_be_orthogonalised_is_not_convergence() {
        let white = Signals::from_fn(2, 100, |_, i| if i == 7 { f32::NAN } else { 1.0 });
        let control = Control::default();
        let outcome = Run::start(&control, |run| {
            let mut iterations = Iterations::new(run, 10);
            let w = fastica(&white, Matrix::identity(2), 1e-4, &mut iterations)?;
            Ok::<_, RunError>((w, iterations.into_report::<()>().stop))
        });
        assert_eq!(outcome, Ok((Matrix::identity(2), Stop::FactorisationFailed)));
    }
}
