//! What EM makes of a tree that is far from any maximum.

use std::sync::Arc;

use treewise_core::internal::Run;
use treewise_core::{Control, Stop};
use treewise_linalg::Matrix;

use crate::data::observations::Observations;
use crate::data::plan::Plan;
use crate::data::scaling::{ColumnOptions, Scaling};
use crate::engine::em::{Em, Limits};
use crate::engine::problem::Problem;
use crate::engine::tree::{Tree, Vertex};
use crate::family::Family;
use crate::nodes::traits::Prior;

/// One logistic expert at this `intercept`, on rows that are half of each class, after a run whose
/// steps count as none.
fn stop_from(intercept: f64) -> Stop {
    let y = Matrix::from_fn(1000, 1, |i, _| (i % 2) as f64);
    let data = Observations::unconditional(y.samples());
    let options = ColumnOptions { family: Family::Binomial, ..ColumnOptions::default() };
    let (scaling, plan) = (Scaling::measure(&data, options).unwrap().scaling, Plan::plain(0..1000));
    let (nodes, blocks, weights) =
        (scaling.nodes(), scaling.blocks(data.into(), &plan), plan.weights(&data));
    let prior = Arc::new(Prior { centre: vec![0.0], ridge: vec![0.0], spread: 0.0 });
    let tree = Tree(vec![Vertex::expert(vec![intercept], prior)]);
    let mut em = Em::new(Problem::new(&nodes, &blocks, &weights), tree);
    em.trace = vec![em.objective(); 3];
    let limits = Limits { iterations: 100, tolerance: 1e-7 };
    Run::start(&Control::default(), |run| em.run(run, limits)).unwrap().stop
}

#[test]
fn steps_that_gain_nothing_are_a_plateau_while_the_gradient_promises_more() {
    assert_eq!([0.0, 1.0, 100.0].map(stop_from), [Stop::Converged, Stop::Plateau, Stop::Plateau]);
}
