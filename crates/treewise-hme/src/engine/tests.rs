//! What EM makes of a tree that is far from any maximum, and the agreement of its passes.

use std::sync::Arc;

use rand::RngExt;
use treewise_core::internal::{Run, random_stream};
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

#[test]
fn the_pass_over_patterns_of_answers_matches_that_over_each_item() {
    let (rows, classes, rng) = (5000, [2, 5, 3, 4, 2, 2, 200, 3], &mut random_stream(0, 0));
    let x = Matrix::from_fn(rows, 1, |_, _| rng.random());
    let y = Matrix::from_fn(rows, classes.len(), |_, j| match rng.random_bool(0.2) {
        true => f64::NAN,
        false => f64::from(rng.random_range(0..classes[j])),
    });
    let counts = Vec::from_iter((0..rows).map(|i| (i % 3) as f64));
    let data = Observations::new(x.samples(), y.samples()).weights(&counts);
    let options = ColumnOptions {
        family: Family::Multinomial,
        expert_inputs: Some(&[]),
        takes_gaps: true,
        ..ColumnOptions::default()
    };
    let (scaling, plan) = (Scaling::measure(&data, options).unwrap().scaling, Plan::plain(0..rows));
    let (mut nodes, blocks, weights) =
        (scaling.nodes(), scaling.blocks(data.into(), &plan), plan.weights(&data));
    assert_eq!(nodes.layout.patterns.len(), 4);
    let mut draw = |count| Vec::from_iter((0..count).map(|_| rng.random_range(-2.0..2.0)));
    let experts =
        (0..6).map(|_| Vertex::expert(draw(nodes.expert.parameter_count()), Arc::default()));
    let experts = experts.collect();
    let tree = Tree::flat(draw(10), Arc::default(), experts);
    let found = Problem::new(&nodes, &blocks, &weights).pass(&tree);
    nodes.items.take().unwrap();
    let want = Problem::new(&nodes, &blocks, &weights).pass(&tree);
    assert!((found.log_likelihood - want.log_likelihood).abs() < 1e-7);
    assert!(found.values.iter().zip(&want.values).all(|(a, b)| (a - b).abs() < 1e-8));
}
