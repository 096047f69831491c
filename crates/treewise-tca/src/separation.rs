//! The fitted model.

use treewise_linalg::internal::{add_scaled, map_rows};

use crate::{FitReport, Forest, Matrix, Samples, TcaError, Warning};

/// What became of refining W by likelihood.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Refinement {
    /// W was not refined. Refinement was off or does not apply, or there was one cluster, too few
    /// rows or no density, or the fit stopped before held-out rows could judge the refinement.
    #[default]
    None,
    /// W is the refined one.
    Kept,
    /// Held-out rows fitted the refined W worse, so W is the contrast's own.
    Rejected,
}

/// How far the parts of a [`Separation`] can be trusted. Each score runs from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stability {
    /// Each component's mean absolute correlation with its match in a refit. Within a cluster any
    /// basis fits about as well, so its components can score low though the cluster is sound.
    pub components: Vec<f64>,
    /// For each edge of the forest, the share of the refits that join its ends' matches.
    pub edges: Vec<f64>,
}

/// Components s = W (x - mean), and the forest and groups that tie them.
///
/// On the fitted data each component has unit variance, and each leaf of a tree is uncorrelated
/// with its neighbour. Components are in descending order of
/// [`variance_shares`](Self::variance_shares). Each has the sign that makes its largest weight in
/// the standardised columns positive.
///
/// With the `serde` feature it saves as a versioned record, which is checked on loading.
#[derive(Clone, Debug, PartialEq)]
pub struct Separation {
    pub(crate) rank: usize,
    pub(crate) mean: Vec<f64>,
    pub(crate) unmixing: Matrix,
    pub(crate) mixing: Matrix,
    pub(crate) variance_shares: Vec<f64>,
    pub(crate) dependence: Matrix,
    pub(crate) forest: Forest,
    pub(crate) groups: Vec<usize>,
    pub(crate) confidence: Option<Vec<f64>>,
    pub(crate) refinement: Refinement,
    pub(crate) stability: Option<Stability>,
    pub(crate) report: FitReport<Warning>,
}

impl Separation {
    /// The number of components.
    pub fn components(&self) -> usize {
        self.unmixing.rows()
    }

    /// The rank of the fitted data, not counting directions that hold only rounding error.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The mean of each column.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// W: a row a component, and a column for each of the data.
    pub fn unmixing(&self) -> &Matrix {
        &self.unmixing
    }

    /// What each component adds to the data: a row for each of its columns, and a column a component.
    pub fn mixing(&self) -> &Matrix {
        &self.mixing
    }

    /// The variance that each component alone gives a column, over that column's own, averaged
    /// over the columns. The shares of correlated components need not sum to one.
    pub fn variance_shares(&self) -> &[f64] {
        &self.variance_shares
    }

    /// The forest on the components.
    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// The mutual information of every two components, in nats, as the contrast estimates it. The
    /// diagonal is zero. From 128 components, pairs under 0.005 nats may have a rougher estimate.
    pub fn dependence(&self) -> &Matrix {
        &self.dependence
    }

    /// The [`dependence`](Self::dependence) along each edge of the forest.
    pub fn edge_strengths(&self) -> Vec<f64> {
        self.forest.edges().iter().map(|&edge| self.dependence[edge]).collect()
    }

    /// Each component's group. Labels count from 0 in order of first appearance.
    ///
    /// A group lies within one tree of the forest, and holds the components that are coupled, and
    /// do not merely grow loud together. A [`Structure::Tree`](crate::Structure::Tree) is one group.
    pub fn groups(&self) -> &[usize] {
        &self.groups
    }

    /// The components of each group.
    pub fn members(&self) -> Vec<Vec<usize>> {
        crate::groups::members_of(&self.groups)
    }

    /// How sure each group is, from 0 to 1: its mean overlap with the most similar group when
    /// stretches of the rows are resampled, while W and the forest stay. There is none for a tree,
    /// or after [`regroup`](Self::regroup).
    pub fn group_confidence(&self) -> Option<&[f64]> {
        self.confidence.as_deref()
    }

    /// Whether W was refined by likelihood.
    pub fn refinement(&self) -> Refinement {
        self.refinement
    }

    /// How the fit went.
    ///
    /// TCA's trace holds the objective after each choice of forest. On long data the entries before
    /// the last few are those of a subsample. The iterations are those of every stage, refinement
    /// included.
    pub fn report(&self) -> &FitReport<Warning> {
        &self.report
    }

    /// The same model, cut into so many `groups` by average linkage on the dependence. Each
    /// component then moves to the group that it depends on most, on average.
    pub fn regroup(mut self, groups: usize) -> Result<Self, TcaError> {
        self.groups = crate::groups::cut(&self.dependence, groups)?;
        self.confidence = None;
        self.report.warnings.retain(|warning| !matches!(warning, Warning::OneLump { .. }));
        Ok(self)
    }

    /// The same model, whose components do not change if one signal is added to all these `columns`.
    /// On data in which those columns sum to zero, nothing changes.
    #[must_use]
    #[doc(hidden)]
    pub fn ignoring_mean_of(mut self, columns: &[usize]) -> Self {
        for weights in self.unmixing.as_mut_slice().chunks_exact_mut(self.mean.len()) {
            let mean = columns.iter().map(|&j| weights[j]).sum::<f64>() / columns.len() as f64;
            columns.iter().for_each(|&j| weights[j] -= mean);
        }
        self
    }

    /// The components of each row of `x`.
    pub fn transform(&self, x: Samples<'_>) -> Result<Matrix, TcaError> {
        x.check_width(self.mean.len())?;
        Ok(map_rows(x, &self.mean, &self.unmixing))
    }

    /// The data that each row of `components` makes.
    pub fn invert(&self, components: Samples<'_>) -> Result<Matrix, TcaError> {
        components.check_width(self.components())?;
        let mut x = map_rows(components, &vec![0.0; self.components()], &self.mixing);
        x.as_mut_slice()
            .chunks_exact_mut(self.mean.len())
            .for_each(|row| add_scaled(row, 1.0, &self.mean));
        Ok(x)
    }

    /// `x` less the listed components. All else stays, also what lies outside every component.
    pub fn remove(&self, x: Samples<'_>, components: &[usize]) -> Result<Matrix, TcaError> {
        if let Some(&component) = components.iter().find(|&&u| u >= self.components()) {
            return Err(TcaError::Component { component, components: self.components() });
        }
        let weight = |j, u| if components.contains(&u) { self.mixing[(j, u)] } else { 0.0 };
        let chosen = Matrix::from_fn(self.mean.len(), self.components(), weight);
        let mut cleaned =
            map_rows(self.transform(x)?.samples(), &vec![0.0; self.components()], &chosen);
        for (i, row) in cleaned.as_mut_slice().chunks_exact_mut(self.mean.len()).enumerate() {
            row.iter_mut().enumerate().for_each(|(j, removed)| *removed = x.get(i, j) - *removed);
        }
        Ok(cleaned)
    }

    pub(crate) fn is_finite(&self) -> bool {
        let matrices = [&self.unmixing, &self.mixing, &self.dependence].map(Matrix::as_slice);
        let lists = [&self.mean, &self.variance_shares, &self.report.trace].map(Vec::as_slice);
        matrices.into_iter().chain(lists).flatten().all(|value| value.is_finite())
    }
}
