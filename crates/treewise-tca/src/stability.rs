//! Which components and edges come back when the rows are resampled.

use rand::seq::SliceRandom;
use treewise_core::internal::{SortByNumber, random_stream};
use treewise_linalg::internal::dot;

use crate::likeness::unit_components;
use crate::{Matrix, Samples, Separation, Stability, TcaError};

/// Rows are drawn in stretches, since neighbours in a recording are no independent samples.
const STRETCHES: usize = 20;
/// The rows on which components are compared.
const COMPARED: usize = 4096;

/// Pairs rows of `a` with rows of `b`, the most alike first. Gives the match of each row of `a`, and their likeness.
pub fn matches(a: &Matrix, b: &Matrix) -> Vec<Option<(usize, f64)>> {
    let likeness = |u, v| Some(dot(a.row(u), b.row(v)).abs()).filter(|value| value.is_finite());
    let pairs = (0..a.rows())
        .flat_map(|u| (0..b.rows()).filter_map(move |v| Some((u, v, likeness(u, v)?))));
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_falling(|entry| entry.2);
    let (mut found, mut is_taken) = (vec![None; a.rows()], vec![false; b.rows()]);
    for (u, v, likeness) in pairs {
        if found[u].is_none() && !std::mem::replace(&mut is_taken[v], true) {
            found[u] = Some((v, likeness.min(1.0)));
        }
    }
    found
}

impl Separation {
    /// The model with its [`stability`](Self::stability), from so many `refits` to `x`, which it was
    /// fitted to.
    ///
    /// Each refit gets a random 10 of 20 stretches of the rows, so it varies about as much as a
    /// bootstrap would, but misses more weak edges. `refit` gets those rows and their numbers.
    ///
    /// ```
    /// use treewise_tca::{Structure, TcaConfig};
    ///
    /// let problem = treewise_synthetic::TreeProblem::generate(4, 2000, 0);
    /// let (x, config) = (problem.data().samples(), TcaConfig::default().structure(Structure::Tree));
    /// let model = config.fit(x)?.with_stability(x, 5, 0, |some, _| config.fit(some))?;
    /// assert!(model.stability().unwrap().components.iter().all(|&score| score > 0.9));
    /// # Ok::<(), treewise_tca::TcaError>(())
    /// ```
    pub fn with_stability<E: From<TcaError>>(
        self,
        x: Samples<'_>,
        refits: usize,
        seed: u64,
        mut refit: impl FnMut(Samples<'_>, &[usize]) -> Result<Self, E>,
    ) -> Result<Self, E> {
        x.check_width(self.mean.len()).map_err(TcaError::from)?;
        if refits == 0 || x.rows() < STRETCHES {
            return Err(TcaError::Option("stability needs at least one refit and 20 rows").into());
        }
        let select =
            |rows: &[usize]| Matrix::from_fn(rows.len(), x.columns(), |i, j| x.get(rows[i], j));
        let compared =
            select(&(0..x.rows()).step_by(x.rows().div_ceil(COMPARED)).collect::<Vec<_>>());
        let originals = unit_components(&self, compared.samples())?;
        let mut sums = Stability {
            components: vec![0.0; self.components()],
            edges: vec![0.0; self.forest.edges().len()],
        };
        for number in 0..refits {
            let mut is_drawn: [bool; STRETCHES] = std::array::from_fn(|k| k % 2 == 0);
            is_drawn.shuffle(&mut random_stream(seed, number as u64));
            let rows: Vec<usize> =
                (0..x.rows()).filter(|row| is_drawn[row * STRETCHES / x.rows()]).collect();
            let other = refit(select(&rows).samples(), &rows)?;
            let found = matches(&originals, &unit_components(&other, compared.samples())?);
            sums.components
                .iter_mut()
                .zip(&found)
                .for_each(|(sum, matched)| *sum += matched.map_or(0.0, |(_, likeness)| likeness));
            for (sum, &(u, v)) in sums.edges.iter_mut().zip(self.forest.edges()) {
                let is_joined = found[u].zip(found[v]).is_some_and(|((a, _), (b, _))| {
                    other.forest.neighbours(a).any(|node| node == b)
                });
                *sum += f64::from(is_joined);
            }
        }
        sums.components.iter_mut().chain(&mut sums.edges).for_each(|sum| *sum /= refits as f64);
        Ok(Self { stability: Some(sums), ..self })
    }

    /// How far each component and edge can be trusted, if [`Self::with_stability`] has measured it.
    pub fn stability(&self) -> Option<&Stability> {
        self.stability.as_ref()
    }
}
