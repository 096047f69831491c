//! Inference against enumeration, and the mean field against exact inference.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::Matrix;

use crate::data::observations::Observations;
use crate::nodes::traits::Prior;
use crate::predict::markov_tree::MarkovTree;
use crate::search::config::HmeConfig;
use crate::search::shape::Shape;
use crate::sequences::inference::Sequences;

/// A tree of `shape` with random gates, and experts that lie so far `apart`, with its inputs.
fn random_tree(shape: Shape, rows: usize, apart: f64) -> (MarkovTree, Matrix) {
    let mut rng = random_stream(3, 0);
    let [x, y] =
        [(); 2].map(|()| Matrix::from_fn(rows.max(400), 1, |_, _| rng.random_range(-1.0..1.0)));
    let config = HmeConfig::default().size(shape).starts(1).max_iterations(1);
    let mut model =
        config.fit_markov(Observations::new(x.samples(), y.samples()), &[x.rows()]).unwrap();
    for (at, vertex) in model.0.members[0].tree.0.iter_mut().enumerate() {
        vertex.parameters.fill_with(|| rng.random_range(-1.5..1.5));
        if vertex.is_expert() {
            vertex.parameters = vec![apart * at as f64, 0.2, 0.0];
        }
    }
    (model, x.select_rows(&(0..rows).collect::<Vec<_>>()))
}

/// Every path of the gates' decisions, as its probability with the targets and its experts.
fn enumerate(
    model: &MarkovTree,
    x: &Matrix,
    y: &Matrix,
    starts: &[bool],
) -> Vec<(f64, Vec<usize>)> {
    let (tree, scaling) = (&model.0.members[0].tree, &model.0.scaling);
    let mut paths = vec![(1.0, vec![0; tree.0.len()], Vec::new())];
    for row in 0..x.rows() {
        let input = scaling.inputs[0].standardise(x[(row, 0)]);
        for gate in tree.gates() {
            let (size, parameters) = (tree.0[gate].children.len(), &tree.0[gate].parameters);
            let weight = |previous: usize, child: usize| match (child, starts[row]) {
                (0, _) => 1.0,
                (_, true) => parameters[2 * size * (size - 1) + child - 1].exp(),
                _ => {
                    let at = 2 * (previous * (size - 1) + child - 1);
                    (parameters[at] + parameters[at + 1] * input).exp()
                }
            };
            let branch = |(p, choices, experts): (f64, Vec<usize>, Vec<usize>)| {
                let total: f64 = (0..size).map(|child| weight(choices[gate], child)).sum();
                (0..size).map(move |child| {
                    let mut next = choices.clone();
                    next[gate] = child;
                    (p * weight(choices[gate], child) / total, next, experts.clone())
                })
            };
            paths = paths.into_iter().flat_map(branch).collect();
        }
        for (p, choices, experts) in &mut paths {
            let mut at = 0;
            while !tree.0[at].is_expert() {
                at = tree.0[at].children.start + choices[at];
            }
            let (parameters, axis) = (&tree.0[at].parameters, scaling.targets[0]);
            let residual = axis.standardise(y[(row, 0)]) - parameters[0] - parameters[1] * input;
            let density =
                (-0.5 * residual * residual).exp() / std::f64::consts::TAU.sqrt() / axis.scale;
            *p *= if residual.is_nan() { 1.0 } else { density };
            experts.push(at);
        }
    }
    paths.into_iter().map(|(p, _, experts)| (p, experts)).collect()
}

#[test]
fn the_likelihood_the_posteriors_and_the_path_match_enumeration() {
    // A single chain has recursions of its own.
    [Shape::gate([Shape::experts(3), Shape::experts(1)]), Shape::experts(2), Shape::experts(5)]
        .into_iter()
        .for_each(check_by_enumeration);
}

fn check_by_enumeration(shape: Shape) {
    let ((model, x), lengths) = (random_tree(shape, 6, 0.7), [4, 2]);
    let (mut y, _) = model.sample(x.samples(), &lengths, 1).unwrap();
    y[(2, 0)] = f64::NAN;
    let (data, sequences) =
        (Observations::new(x.samples(), y.samples()), Sequences::new(&lengths, 6).unwrap());
    let paths = enumerate(&model, &x, &y, &sequences.starts);
    let total: f64 = paths.iter().map(|path| path.0).sum();

    let filtered = model.filter(data, &lengths).unwrap();
    assert!((filtered.log_density.iter().sum::<f64>() - total.ln()).abs() < 1e-9);
    let sums =
        model.with_problem(data.inputs, Some(data), |problem, tree| sequences.pass(problem, tree));
    assert!((sums.log_likelihood + 5.0 * model.0.scaling.log_jacobian() - total.ln()).abs() < 1e-9);
    let smoothed = model.smooth(data, &lengths).unwrap();
    for (row, at) in
        (0..6).flat_map(|row| model.0.members[0].tree.experts().map(move |at| (row, at)))
    {
        let share =
            paths.iter().filter(|path| path.1[row] == at).map(|path| path.0).sum::<f64>() / total;
        assert!((smoothed[(row, at)] - share).abs() < 1e-9);
        assert!(row % 2 == 0 || row == 1 || (filtered.posteriors[(row, at)] - share).abs() < 1e-9);
    }
    let best = paths.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    assert_eq!(model.likeliest_path(data, &lengths).unwrap(), best.1);
}

#[test]
fn the_statistics_give_the_gradient_of_the_likelihood_across_blocks() {
    [Shape::balanced(2, 2), Shape::experts(3), Shape::experts(8)]
        .into_iter()
        .for_each(check_by_differences);
}

fn check_by_differences(shape: Shape) {
    let ((model, x), lengths) = (random_tree(shape, 700, 0.7), [300, 400]);
    let (y, _) = model.sample(x.samples(), &lengths, 1).unwrap();
    let (data, sequences) =
        (Observations::new(x.samples(), y.samples()), Sequences::new(&lengths, 700).unwrap());
    let slopes: Vec<f64> = model.with_problem(data.inputs, Some(data), |problem, tree| {
        let sums = sequences.pass(problem, tree);
        let each = tree.0.iter().zip(sums.of_nodes(problem.nodes, tree));
        let centre = vec![0.0; tree.0[0].parameters.len()];
        let flat = Prior { centre, ridge: vec![0.0; 2], spread: 0.0 };
        each.flat_map(|(v, sums)| v.node(problem.nodes).gradient(sums, &flat, &v.parameters))
            .collect()
    });
    for (k, slope) in slopes.into_iter().enumerate() {
        let [below, above] = [-1e-5, 1e-5].map(|step| {
            let mut moved = model.clone();
            *moved.0.members[0].tree.parameters_mut().nth(k).unwrap() += step;
            moved.filter(data, &lengths).unwrap().log_density.iter().sum::<f64>()
        });
        assert!((slope - (above - below) / 2e-5).abs() < 1e-4, "{k}");
    }
}

#[test]
fn the_mean_field_bounds_the_likelihood_and_closes_in_as_the_experts_part() {
    let gaps = [1.0, 3.0, 8.0].map(|apart| {
        let (model, x) = random_tree(Shape::balanced(2, 2), 600, apart);
        let (y, _) = model.sample(x.samples(), &[600], 1).unwrap();
        let data = Observations::new(x.samples(), y.samples());
        let exact = Sequences::new(&[600], 600).unwrap();
        let rough = Sequences { most_exact: 0, ..exact.clone() };
        model.with_problem(data.inputs, Some(data), |problem, tree| {
            assert!(
                apart < 8.0 || exact.likeliest(problem, tree) == rough.likeliest(problem, tree)
            );
            (exact.pass(problem, tree).log_likelihood - rough.pass(problem, tree).log_likelihood)
                / 600.0
        })
    });
    assert!(gaps.iter().all(|gap| (-1e-9..0.2).contains(gap)) && gaps[2] < 1e-3, "{gaps:?}");
}
