//! Adding and dropping a factor's parents. Score tests and Wald tests say which are worth a fit.

use std::sync::Arc;

use treewise_core::internal::SortByNumber;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Isa, add_inner_products, add_scaled, dot};

use super::node::{Candidate, NodeSearch};
use crate::factor::{Estimate, Factor, Inputs, SHARED, Shape, Sums};

/// No factor takes another parent once it has so many features.
const MOST_FEATURES: usize = 96;
/// A change is tried if its test falls short by under so many nats, since the tests are rough.
const DOUBT: f64 = 2.0;
/// The trials that may fail before the search ends.
const FAILURES: usize = 2;

/// A variable, or the scale that all the earlier numbers share.
#[derive(Clone, Copy, PartialEq)]
enum Parent {
    Variable(usize),
    SharedScale,
}

impl NodeSearch<'_> {
    fn parents_of(&self, factor: &Factor) -> Vec<Parent> {
        let variables = factor.parents(self.rows.layout).into_iter().map(Parent::Variable);
        variables.chain(factor.shares_scale().then_some(Parent::SharedScale)).collect()
    }

    fn features_of(&self, parent: Parent) -> std::ops::Range<usize> {
        match parent {
            Parent::Variable(variable) => self.rows.layout.slots[variable].all(),
            Parent::SharedScale => SHARED..SHARED + 1,
        }
    }

    /// All that may be parents. A scale needs several numbers to share it.
    fn possible(&self) -> impl Iterator<Item = Parent> {
        let numbers = self.allowed.iter().filter(|&&v| self.rows.layout.slots[v].is_number).count();
        let variables = self.allowed.iter().map(|&variable| Parent::Variable(variable));
        let all = variables.chain((numbers > 1).then_some(Parent::SharedScale));
        all.filter(|&parent| !self.features_of(parent).is_empty())
    }

    /// Fits `earlier` again with these `parents`. Each feature that goes leaves its part to those that stay.
    fn with_parents(&self, earlier: &Estimate, parents: &[Parent]) -> Candidate {
        let variable =
            |parent: &Parent| if let Parent::Variable(v) = *parent { Some(v) } else { None };
        let mut variables = Vec::from_iter(parents.iter().filter_map(variable));
        variables.dedup();
        let (features, linear) =
            self.rows.layout.of_parents(&variables, parents.contains(&Parent::SharedScale));
        let (inputs, old) = (Inputs::new(self.rows, &features), &earlier.factor);
        let shape = Shape { head: old.head, linear, features: features.len() };
        let mut coefficients = vec![0.0; shape.offsets()];
        coefficients.extend(&old.coefficients[old.shape().offsets()..]);
        for (j, feature) in old.features.iter().enumerate() {
            let (place, mut products) =
                (features.iter().position(|f| f == feature), vec![0.0; features.len()]);
            if place.is_none() {
                let gone = self.rows.features.all().signals(*feature..feature + 1);
                add_inner_products(Isa::best(), gone, inputs.signals.all(), &mut products);
                products.iter_mut().for_each(|sum| *sum /= self.rows.count.max(1) as f64);
                inputs.root.solve_lower(&mut products);
            }
            for (from, to) in
                old.shape().rows().zip(shape.rows()).filter(|(from, _)| j < from.len())
            {
                let (weight, to) = (old.coefficients[from.start + j], &mut coefficients[to]);
                if let Some(place) = place {
                    to[place] += weight;
                } else {
                    let mut regression = products[..to.len()].to_vec();
                    inputs.root.solve_upper(&mut regression);
                    add_scaled(to, weight, &regression);
                }
            }
        }
        let factor = Factor { head: old.head, features, linear, coefficients };
        self.fit(factor, Arc::new(inputs), earlier, self.effort.limits)
    }

    /// Fits `start` without any parent that is not allowed.
    pub(super) fn within_allowed(&self, start: &Estimate) -> Candidate {
        let mut parents = self.parents_of(&start.factor);
        parents.retain(|&parent| self.possible().any(|possible| possible == parent));
        self.with_parents(start, &parents)
    }

    /// About what each new parent would save, the most first.
    fn promises(&self, current: &Candidate) -> Vec<(Parent, f64)> {
        let (Candidate { estimate, inputs }, rows) = (current, self.rows);
        let (shape, taken) = (estimate.factor.shape(), self.parents_of(&estimate.factor));
        let (mut sums, mut slopes) =
            (Sums::zeros(shape), Matrix::zeros(rows.features.count(), shape.outputs()));
        rows.pass(inputs, &mut rows.workspace(&estimate.factor), &mut sums, |range, outputs| {
            add_inner_products(
                Isa::best(),
                rows.features.block(range),
                outputs.all(),
                slopes.as_mut_slice(),
            );
        });
        inputs.whiten_gradient(shape, &mut sums.gradient);
        let mut products = rows.products(&rows.features, &inputs.signals);
        let mut promise = |feature: usize, is_size: bool| {
            let known = &mut products.row_mut(feature)
                [..if is_size { shape.features } else { shape.linear }];
            inputs.root.solve_lower(known);
            let values = rows.features.get(feature);
            let square = f64::from(values.iter().map(|value| value * value).sum::<f32>())
                / rows.count.max(1) as f64;
            let left = (square - dot(known, known)).max(0.0);
            let root = (left + rows.ridge(feature)).sqrt();
            let beyond = |(row, slope): (std::ops::Range<usize>, &f64)| {
                let seen = row.len().min(known.len());
                (slope - dot(&known[..seen], &sums.gradient[row][..seen])) / root
            };
            let slopes = Vec::from_iter(shape.rows().zip(slopes.row(feature)).map(beyond));
            estimate.prior.promise(&slopes, &sums.information, left / (root * root), is_size)
        };
        let mut of_parent = |parent: Parent| {
            let size = if let Parent::Variable(v) = parent {
                rows.layout.slots[v].size()
            } else {
                Some(SHARED)
            };
            let gains =
                self.features_of(parent).map(|feature| promise(feature, Some(feature) == size));
            (parent, gains.sum::<f64>() - self.parent_cost())
        };
        let new = self.possible().filter(|parent| !taken.contains(parent));
        let mut all = Vec::from_iter(new.map(&mut of_parent).filter(|(_, gain)| *gain > -DOUBT));
        all.sort_falling(|entry| entry.1);
        all
    }

    pub(super) fn add_parents(&self, mut best: Candidate, most: usize) -> Candidate {
        let mut failed = Vec::new();
        while failed.len() < FAILURES
            && self.parents_of(&best.estimate.factor).len() < most
            && best.estimate.factor.features.len() < MOST_FEATURES
            && self.effort.run.check().is_ok()
        {
            let mut promises = self.promises(&best).into_iter();
            let Some((parent, _)) = promises.find(|(parent, _)| !failed.contains(parent)) else {
                break;
            };
            let mut parents = self.parents_of(&best.estimate.factor);
            parents.push(parent);
            match self.with_parents(&best.estimate, &parents) {
                trial if trial.estimate.length < best.estimate.length => best = trial,
                _ => failed.push(parent),
            }
        }
        best
    }

    /// About what dropping `parent` would save, where the features have this `precision` matrix.
    fn saving(
        &self,
        estimate: &Estimate,
        information: &[f64],
        precision: &Matrix,
        parent: Parent,
    ) -> f64 {
        let (factor, features) = (&estimate.factor, self.features_of(parent));
        let is_its = |j: usize| features.contains(&factor.features[j]);
        let of_output = |(row, rows): (std::ops::Range<usize>, &f64)| {
            let each = factor.coefficients[row].iter().enumerate().filter(|&(j, _)| is_its(j));
            0.5 * rows * each.map(|(j, weight)| weight * weight / precision[(j, j)]).sum::<f64>()
        };
        let loss: f64 = factor.shape().rows().zip(information).map(of_output).sum();
        // The other coefficients make up for some of the loss.
        estimate.prior.cost_of(is_its) + self.parent_cost() - 0.5 * loss
    }

    pub(super) fn drop_parents(&self, mut best: Candidate) -> Candidate {
        let mut failed = Vec::new();
        while failed.len() < FAILURES && self.effort.run.check().is_ok() {
            let (Candidate { estimate, inputs }, rows) = (&best, self.rows);
            let (mut sums, precision) =
                (Sums::zeros(estimate.factor.shape()), inputs.root.inverse());
            rows.pass(inputs, &mut rows.workspace(&estimate.factor), &mut sums, |_, _| ());
            let mut parents = self.parents_of(&estimate.factor);
            let untried = parents.iter().filter(|parent| !failed.contains(*parent));
            let savings = untried.map(|&parent| {
                (parent, self.saving(estimate, &sums.information, &precision, parent))
            });
            let likeliest = savings.max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((parent, _)) = likeliest.filter(|&(_, saving)| saving > -DOUBT) else { break };
            parents.retain(|&other| other != parent);
            match self.with_parents(estimate, &parents) {
                trial if trial.estimate.length < best.estimate.length => best = trial,
                _ => failed.push(parent),
            }
        }
        best
    }
}
