//! What a table's density found: each column's family and parents, and its components.

use treewise_core::Stop;
use treewise_core::internal::{SortByNumber, new_report};
use treewise_linalg::Matrix;
use treewise_tca::internal::separation_along;
use treewise_tca::{Samples, Separation, TcaDensity};

use crate::column::Column;
use crate::density::Joint;
use crate::graph::free_parameters;
use crate::rotation::{Components, Rotation};
use crate::{JointError, TableDensity};

/// The draws that stand for the rows of a density on components.
const DRAWS: usize = 4096;

/// What a column was taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Family {
    /// It has one value, or none.
    Constant,
    /// Categories.
    Categories,
    /// A few numbers, each with its probability.
    List,
    /// Numbers, with a mixture of experts.
    Numbers,
    /// Numbers that are mixed into components.
    Mixed,
}

/// How one column is described. Where several graphs are averaged, this is the best of them.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ColumnSummary {
    /// What it was taken for.
    pub family: Family,
    /// The step of the grid that its numbers are on.
    pub step: Option<f64>,
    /// The numbers that each have a probability of their own.
    pub piles: Vec<f64>,
    /// How many other numbers are far commoner than their neighbours.
    pub heaps: usize,
    /// The columns that it is conditioned on.
    pub parents: Vec<usize>,
    /// The experts of its numbers.
    pub experts: usize,
}

/// How one component of a [`TableDensity::separation`] is described.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ComponentSummary {
    /// The components that it is conditioned on, the strongest first.
    pub parents: Vec<usize>,
    /// Its experts.
    pub experts: usize,
    /// Whether it mixes columns, or is one as it stands.
    pub is_mixed: bool,
}

/// The columns of numbers, as components.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Separated {
    pub(crate) columns: Vec<usize>,
    pub(crate) separation: Separation,
    pub(crate) components: Vec<ComponentSummary>,
}

impl Separated {
    /// The `columns` of numbers of `joint`, whose rows are `x`. There is none if they are too few, or if some are
    /// combinations of others.
    pub(crate) fn new(
        joint: &Joint,
        columns: Vec<usize>,
        x: Samples<'_>,
        steps: usize,
    ) -> Option<Self> {
        let (mixed, mut structure) =
            (joint.mixed(), joint.rotation.as_ref().map_or(Vec::new(), Rotation::structure));
        let summary =
            |(parents, experts), is_mixed| ComponentSummary { parents, experts, is_mixed };
        if let Some(Components::Tree(tree)) =
            joint.rotation.as_ref().map(|rotation| &rotation.components)
            && mixed == columns
        {
            let components =
                structure.into_iter().map(|component| summary(component, true)).collect();
            return Some(Self { columns, separation: tree.separation().clone(), components });
        }
        let kept = Vec::from_iter(joint.graphs[0].iter().filter(|node| node.experts.is_some()));
        let component = |column: &usize| {
            Some(mixed.len() + kept.iter().position(|node| node.variable == *column)?)
        };
        structure.extend(kept.iter().map(|node| {
            (
                node.parents(&joint.layout).iter().filter_map(component).collect(),
                node.expert_count(),
            )
        }));
        let weight = |u: usize, k: usize| match (
            &joint.rotation,
            mixed.iter().position(|&j| j == columns[k]),
        ) {
            (Some(rotation), Some(at)) if u < mixed.len() => rotation.unmixing()[(u, at)],
            _ => f64::from(component(&columns[k]) == Some(u)),
        };
        let unmixing = Matrix::from_fn(structure.len(), columns.len(), weight);
        let numbers =
            Matrix::from_fn(x.rows(), columns.len(), |i, k| match joint.columns[columns[k]] {
                Column::Constant(value) => value.unwrap_or(0.0),
                _ => x.get(i, columns[k]),
            });
        let parents = Vec::from_iter(structure.iter().map(|(parents, _)| parents.clone()));
        let report = new_report(Stop::Converged, steps, Vec::new());
        let (separation, order) =
            separation_along(numbers.samples(), &unmixing, &parents, report).ok()?;
        let renumbered = |(place, &u): (usize, &usize)| {
            let mut parents =
                Vec::from_iter((0..order.len()).filter(|&k| structure[u].0.contains(&order[k])));
            let strength = |other: usize| separation.dependence()[(place, other)];
            parents.sort_falling(|&k| strength(k));
            summary((parents, structure[u].1), u < mixed.len())
        };
        Some(Self {
            columns,
            components: order.iter().enumerate().map(renumbered).collect(),
            separation,
        })
    }
}

impl TableDensity {
    /// A density on components as a table's, so that it can fill gaps and explain outliers.
    #[doc(hidden)]
    pub fn of_components(density: &TcaDensity) -> Result<Self, JointError> {
        let draws = density.sample(DRAWS, 0)?;
        let (width, components) = (draws.columns(), Components::Tree(Box::new(density.clone())));
        let rotation = Rotation::new((0..width).collect(), components, draws.samples());
        let joint = Joint::new(
            vec![Column::unbounded(); width],
            Some(rotation),
            vec![Vec::new()],
            Vec::new(),
        );
        let usual = density.log_density(draws.samples())?.iter().sum::<f64>() / DRAWS as f64;
        let report = new_report(Stop::Converged, 0, Vec::new());
        Ok(Self {
            joint,
            separated: None,
            rows: DRAWS,
            log_likelihood: usual * DRAWS as f64,
            usual,
            report,
        })
    }

    /// How each column is described.
    pub fn columns(&self) -> Vec<ColumnSummary> {
        let joint = &self.joint;
        let summary = |(j, column): (usize, &Column)| {
            let node = joint.graphs[0].iter().find(|node| node.variable == j);
            let family = match column {
                Column::Constant(_) => Family::Constant,
                Column::Levels(_) => Family::Categories,
                Column::Numbers(_) if node.is_none() => Family::Mixed,
                Column::Numbers(numbers) if numbers.is_list => Family::List,
                Column::Numbers(_) => Family::Numbers,
            };
            let numbers = column.numbers();
            ColumnSummary {
                family,
                step: numbers.and_then(|numbers| Some(numbers.grid?.step)),
                piles: numbers
                    .filter(|_| node.is_some())
                    .map_or(Vec::new(), |numbers| numbers.piles.clone()),
                heaps: numbers.filter(|_| node.is_some()).map_or(0, |numbers| numbers.heaps),
                parents: node.map_or(Vec::new(), |node| node.parents(&joint.layout)),
                experts: node
                    .filter(|_| family == Family::Numbers)
                    .map_or(0, |node| node.expert_count()),
            }
        };
        joint.columns.iter().enumerate().map(summary).collect()
    }

    /// The levels of each column, or 0 for one that holds no categories.
    pub fn levels(&self) -> Vec<usize> {
        let count =
            |column: &Column| if let Column::Levels(levels) = column { levels.count() } else { 0 };
        self.joint.columns.iter().map(count).collect()
    }

    /// The graphs whose mean the density is.
    pub fn graphs(&self) -> usize {
        self.joint.graphs.len()
    }

    /// The columns of numbers, and their components. A column that is not mixed is one as it stands. The
    /// forest ties each component to its strongest parent.
    ///
    /// There is none where some of those columns are combinations of others.
    pub fn separation(&self) -> Option<(&[usize], &Separation)> {
        self.separated.as_ref().map(|separated| (&separated.columns[..], &separated.separation))
    }

    /// How each component of [`Self::separation`] is described.
    pub fn components(&self) -> &[ComponentSummary] {
        self.separated.as_ref().map_or(&[], |separated| &separated.components)
    }

    /// The density of the mixed columns, if their components form a tree. Its marginals and conditionals
    /// are exact.
    pub fn tree(&self) -> Option<&TcaDensity> {
        if let Components::Tree(tree) = &self.joint.rotation.as_ref()?.components {
            Some(tree)
        } else {
            None
        }
    }

    /// The total over the fitted rows.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The free parameters of any W and of the best graph.
    pub fn parameters(&self) -> usize {
        free_parameters(&self.joint.graphs[0])
            + self.joint.rotation.as_ref().map_or(0, Rotation::parameters)
    }

    /// Akaike's criterion: 2 parameters - 2 log-likelihood.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters() as f64 - self.log_likelihood)
    }

    /// Schwarz's criterion: parameters × ln rows - 2 log-likelihood.
    pub fn bic(&self) -> f64 {
        self.parameters() as f64 * (self.rows as f64).ln() - 2.0 * self.log_likelihood
    }
}
