//! How much components resemble reference channels, such as those beside the eyes.

use treewise_core::DataError;
use treewise_linalg::internal::{Semidefinite, dot, normalise};

use crate::{Matrix, Samples, Separation, TcaError};

/// How much the parts of a [`Separation`] resemble some reference channels. Each score runs from 0
/// to 1, and is that of the reference which it is most like.
///
/// No score depends on the others, so they mean the same among five components as among a hundred.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Likeness {
    /// Each component's absolute correlation.
    pub components: Vec<f64>,
    /// Each group's multiple correlation, which no change of basis within the group alters.
    pub groups: Vec<f64>,
}

/// A row of unit length for each centred column. A constant column gets a row of zeros.
fn directions(x: Samples<'_>) -> Matrix {
    let mut all = Matrix::from_fn(x.columns(), x.rows(), |j, i| x.get(i, j) - x.get(0, j));
    for row in all.as_mut_slice().chunks_exact_mut(x.rows()) {
        let widest = row.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        if widest > 0.0 {
            let mean = row.iter().sum::<f64>() / x.rows() as f64;
            row.iter_mut().for_each(|value| *value = (*value - mean) / widest);
            normalise(row);
        }
    }
    all
}

/// A row of unit length for each centred component.
pub(crate) fn unit_components(model: &Separation, x: Samples<'_>) -> Result<Matrix, TcaError> {
    Ok(directions(model.transform(x)?.samples()))
}

impl Separation {
    /// Scores the components of `x` against the columns of `references`, which has the same rows.
    /// The references may be among the columns of `x`.
    pub fn likeness(&self, x: Samples<'_>, references: Samples<'_>) -> Result<Likeness, TcaError> {
        likeness_of(self.transform(x)?.samples(), &self.members(), references)
    }
}

/// The likeness of the components `x`, and of their `groups`.
pub(crate) fn likeness_of(
    x: Samples<'_>,
    groups: &[Vec<usize>],
    references: Samples<'_>,
) -> Result<Likeness, TcaError> {
    references.check_finite()?;
    let (rows, columns) = (x.rows(), references.columns());
    if references.rows() != rows {
        return Err(DataError::Shape { values: references.rows() * columns, rows, columns }.into());
    }
    let (components, references) = (directions(x), directions(references));
    let score = |members: &[usize]| {
        let member = |k: usize| components.row(members[k]);
        let factor = Semidefinite::new(Matrix::from_fn(members.len(), members.len(), |a, b| {
            dot(member(a), member(b))
        }));
        let of_reference = |j: usize| {
            let mut along: Vec<f64> =
                (0..members.len()).map(|k| dot(member(k), references.row(j))).collect();
            factor.solve_lower(&mut along);
            dot(&along, &along).sqrt().min(1.0)
        };
        (0..columns).map(of_reference).fold(0.0, f64::max)
    };
    Ok(Likeness {
        components: (0..x.columns()).map(|u| score(&[u])).collect(),
        groups: groups.iter().map(|members| score(members)).collect(),
    })
}
