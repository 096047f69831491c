//! The robot arm of Jordan (1994), section 5: a table, and figure 6.

use std::path::Path;

use treewise::hme::internal::{Cart, epochs};
use treewise::hme::{HmeConfig, Observations, Shape};
use treewise::prepare::Table;
use treewise::{Matrix, Spec};
use treewise_synthetic::ArmProblem;

use crate::Outcome;
use crate::network::{Network, Training};
use crate::plots::learning_curves;

const TREE_EPOCHS: f64 = 40.0;

/// The test rows' relative error after so many passes over the training rows.
type Curve = Vec<(f64, f64)>;

fn observations(problem: &ArmProblem) -> Observations<'_> {
    Observations::new(problem.inputs().samples(), problem.accelerations().samples())
}

fn error(config: &HmeConfig, train: &ArmProblem, test: &ArmProblem) -> Outcome<f64> {
    Ok(test.relative_error(&config.fit(observations(train))?.mean(test.inputs().samples())?))
}

fn default_error(train: &ArmProblem, test: &ArmProblem) -> Outcome<f64> {
    let (x, y) = (train.inputs(), train.accelerations());
    let values = (0..x.rows()).flat_map(|i| [x.row(i), y.row(i)].concat()).collect();
    let table = Table::row_major(values, x.rows(), x.columns() + y.columns())?;
    let file = treewise::fit(&Spec::prediction(&table.names()[x.columns()..]), &table)?;
    let (_, model) = file.model().tree().ok_or("the default gave no experts")?;
    Ok(test.relative_error(&model.mean(test.inputs().samples())?))
}

/// A tree for each joint, pruned on a fifth of the rows.
fn cart(train: &ArmProblem, test: &ArmProblem) -> f64 {
    let (x, y) = (train.inputs().samples(), train.accelerations());
    let joint = |j: usize| {
        let target = Matrix::from_fn(y.rows(), 1, |i, _| y[(i, j)]);
        Cart::fit(x, &target, &vec![1.0; y.rows()], |i| i % 5 == 0, 5.0, usize::MAX)
            .predict(test.inputs().samples())
    };
    let joints: Vec<Matrix> = (0..y.columns()).map(joint).collect();
    test.relative_error(&Matrix::from_fn(test.inputs().rows(), y.columns(), |i, j| {
        joints[j][(i, 0)]
    }))
}

fn tree(train: &ArmProblem, test: &ArmProblem, steps: usize) -> Outcome<Curve> {
    let mut models = Vec::new();
    let (config, shape) = (HmeConfig::default(), Shape::balanced(4, 2));
    epochs(&config, &shape, observations(train), steps, |passes, model| {
        models.push((passes, model()))
    })?;
    let scored = models.iter().map(|(passes, model)| {
        Ok((*passes, test.relative_error(&model.mean(test.inputs().samples())?)))
    });
    scored.collect()
}

/// The error after each pass of on-line EM, which gets the rows a thousand at a time.
fn online(train: &ArmProblem, test: &ArmProblem) -> Outcome<Vec<f64>> {
    let (mut online, mut errors) =
        (HmeConfig::default().size(Shape::balanced(4, 2)).online(), Vec::new());
    let rows: Vec<usize> = (0..train.inputs().rows()).collect();
    for _ in 0..3 {
        for batch in rows.chunks(1000) {
            let [x, y] = [train.inputs(), train.accelerations()].map(|all| all.select_rows(batch));
            online.partial_fit(Observations::new(x.samples(), y.samples()))?;
        }
        errors.push(test.relative_error(&online.model()?.mean(test.inputs().samples())?));
    }
    Ok(errors)
}

fn network(train: &ArmProblem, test: &ArmProblem, training: Training, epochs: usize) -> Curve {
    let mut curve = Curve::new();
    let point =
        |net: &Network| (net.epochs as f64, test.relative_error(&net.predict(test.inputs())));
    let mut trained = Network::new(train.inputs(), train.accelerations());
    trained.train(training, epochs, |net| {
        if curve.last().is_none_or(|last| net.epochs as f64 > 1.05 * last.0) {
            curve.push(point(net));
        }
    });
    curve.push(point(&trained));
    curve
}

pub(crate) fn print(is_quick: bool, plots: &Path) -> Outcome {
    let (train, test) = (ArmProblem::generate(15_000, 0), ArmProblem::generate(5000, 1));
    println!("Robot arm: relative error and epochs (paper)\n");
    println!("| Method | Error | Epochs |\n| --- | --- | --- |");
    let linear = HmeConfig::default().size(Shape::experts(1)).ridge(0.0);
    println!("| Least squares | {:.3} (0.31) | 1 (1) |", error(&linear, &train, &test)?);
    println!("| CART | {:.3} (0.17) | |", cart(&train, &test));
    let tree = tree(&train, &test, if is_quick { 40 } else { 200 })?;
    let early = tree.iter().take_while(|point| point.0 <= TREE_EPOCHS).last();
    let (passes, score) = early.ok_or("the tree's start took too many passes")?;
    println!("| 16 experts | {score:.3} (0.10) | {passes} (35) |");
    let (passes, score) = tree[tree.len() - 1];
    println!("| 16 experts, for longer | {score:.3} | {passes} |");
    let online = online(&train, &test)?;
    println!("| 16 experts, on-line | {:.3} (0.12) | 2 (2) |", online[1]);
    println!("| 16 experts, on-line for longer | {:.3} | 3 |", online[2]);
    let rival = |name: &str, training| {
        let curve = network(&train, &test, training, if is_quick { 500 } else { 5500 });
        let (passes, error) = curve[curve.len() - 1];
        println!("| Network, by {name} | {error:.3} (0.09) | {passes} (5500) |");
        curve
    };
    let (momentum, lbfgs) =
        (rival("momentum", Training::Momentum), rival("L-BFGS", Training::Lbfgs));

    if !is_quick {
        println!("| An average of trees | {:.3} | |", error(&HmeConfig::default(), &train, &test)?);
        println!("| The default predictor | {:.4} | |", default_error(&train, &test)?);
    }

    learning_curves(
        &plots.join("arm.svg"),
        &[
            ("16 experts", &tree),
            ("Network, by momentum", &momentum),
            ("Network, by L-BFGS", &lbfgs),
        ],
    )
}
