//! A model's parameters as a table.

use treewise_hme::{Coefficient, Hme, Mixture, Term, TreeNode};
use treewise_joint::TableDensity;
use treewise_prepare::{Column, Design, Table};
use treewise_rooms::RoomModel;
use treewise_tca::Separation;

use super::file::ModelFile;
use super::kinds::Model;

type Columns = Vec<(String, Column)>;

/// What a tree's coefficients refer to, in the user's words.
pub(crate) struct Names<'a> {
    inputs: Vec<String>,
    targets: Vec<String>,
    design: &'a Design,
    nodes: Vec<TreeNode>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(design: &'a Design, model: &Hme) -> Self {
        let (inputs, targets) = (model.tree_inputs(design.input_names()), design.targets());
        Self { inputs, targets, design, nodes: model.nodes() }
    }

    pub(crate) fn output(
        &self,
        &Coefficient { node, target, output, previous, term, .. }: &Coefficient,
    ) -> String {
        let name = &self.targets[target];
        match (&self.nodes[node].children[..], self.design.classes_of(target)) {
            ([], []) => name.clone(),
            ([], classes) => match term {
                Term::Threshold => format!("{name} <= {}", classes[output]),
                Term::Probability => format!("{name} = {}", classes[output]),
                // An ordinal target's slopes bear on all its classes.
                _ if output == 0 => name.clone(),
                _ if self.targets.len() > 1 => {
                    format!("{name} = {} over {}", classes[output], classes[0])
                }
                _ => format!("{} over {}", classes[output], classes[0]),
            },
            (children, _) => {
                let after = previous.map_or(String::new(), |j| format!(" after {}", children[j]));
                format!("node {} over {}{after}", children[output], children[0])
            }
        }
    }

    pub(crate) fn term(&self, coefficient: &Coefficient) -> String {
        match coefficient.term {
            Term::Input(j) => self.inputs[j].clone(),
            Term::Correlation(target) => format!("(correlation with {})", self.targets[target]),
            Term::InputMean(j) => format!("(mean of {})", self.inputs[j]),
            Term::InputDeviation(j) => format!("(deviation of {})", self.inputs[j]),
            Term::Intercept => "(intercept)".into(),
            Term::Deviation => "(deviation)".into(),
            Term::Threshold => "(threshold)".into(),
            Term::Probability => "(probability)".into(),
            Term::ZeroIntercept => "(zeros: intercept)".into(),
            Term::ZeroInput(j) => format!("(zeros: {})", self.inputs[j]),
            Term::Shape => "(shape)".into(),
            Term::Parameter(name) => format!("({name})"),
            _ => "(other)".into(),
        }
    }
}

fn numbers(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> (String, Column) {
    (name.into(), Column::Numbers(values.into_iter().collect()))
}

fn text(name: &str, cells: impl IntoIterator<Item = impl ToString>) -> (String, Column) {
    (name.into(), Column::Text(cells.into_iter().map(|cell| cell.to_string()).collect()))
}

fn of_separation(names: &[String], model: &Separation) -> Columns {
    let mut columns = vec![text("column", names), numbers("mean", model.mean().to_vec())];
    for (name, weights) in [("unmixing", model.unmixing()), ("mixing", &model.mixing().transpose())]
    {
        let column = |u| numbers(format!("{name}_{u}"), weights.row(u).to_vec());
        columns.extend((0..model.components()).map(column));
    }
    columns
}

/// The tables of the states' `models`, one under another.
fn of_states(names: &[String], models: &[Separation]) -> Columns {
    let mut columns = of_separation(names, &models[0]);
    for more in models[1..].iter().map(|model| of_separation(names, model)) {
        for ((_, column), (_, more)) in columns.iter_mut().zip(more) {
            if let (Column::Numbers(values), Column::Numbers(more)) = (column, more) {
                values.extend(more);
            }
        }
    }
    let rows = || (0..models.len()).flat_map(|state| names.iter().map(move |name| (state, name)));
    columns.splice(
        ..1,
        [text("state", rows().map(|row| row.0)), text("column", rows().map(|row| row.1))],
    );
    columns
}

fn of_room(names: &[String], model: &RoomModel, rate: Option<f64>) -> Columns {
    let [real, imaginary] = model.unmixing();
    let (rows, step) = (0..real.rows(), rate.unwrap_or(1.0) / model.window() as f64);
    let mut columns = vec![
        numbers("frequency", rows.clone().map(|row| step * (row / names.len()) as f64)),
        text("column", rows.map(|row| &names[row % names.len()])),
    ];
    for source in 0..model.sources() {
        columns.push(numbers(format!("real_{source}"), real.samples().column(source)));
        columns.push(numbers(format!("imaginary_{source}"), imaginary.samples().column(source)));
    }
    columns
}

fn of_mixture(names: &[String], mixture: &Mixture) -> Columns {
    let (weights, covariances) = (mixture.weights(), mixture.covariances());
    let rows = || (0..weights.len()).flat_map(|k| (0..names.len()).map(move |j| (k, j)));
    let mut columns = vec![
        text("gaussian", rows().map(|(k, _)| k)),
        numbers("weight", rows().map(|(k, _)| weights[k])),
        text("column", rows().map(|(_, j)| &names[j])),
        numbers("mean", mixture.means().into_vec()),
    ];
    columns.extend(names.iter().enumerate().map(|(other, name)| {
        numbers(format!("covariance_{name}"), rows().map(|(k, j)| covariances[k][(j, other)]))
    }));
    let loadings = mixture.loadings();
    columns.extend((0..loadings.first().map_or(0, |first| first.columns())).map(|factor| {
        numbers(format!("loading_{factor}"), rows().map(|(k, j)| loadings[k][(j, factor)]))
    }));
    columns
}

fn of_experts(design: &Design, model: &Hme) -> Columns {
    let (names, all) = (Names::new(design, model), model.coefficients());
    let kind =
        |c: &Coefficient| if names.nodes[c.node].children.is_empty() { "expert" } else { "gate" };
    vec![
        text("node", all.iter().map(|c| c.node)),
        text("kind", all.iter().map(kind)),
        text("output", all.iter().map(|c| names.output(c))),
        text("term", all.iter().map(|c| names.term(c))),
        numbers("estimate", all.iter().map(|c| c.estimate)),
        numbers("standard_error", all.iter().map(|c| c.standard_error.unwrap_or(f64::NAN))),
        numbers("lower", all.iter().map(|c| c.interval.map_or(f64::NAN, |[lower, _]| lower))),
        numbers("upper", all.iter().map(|c| c.interval.map_or(f64::NAN, |[_, upper]| upper))),
        numbers("p_value", all.iter().map(|c| c.p_value.unwrap_or(f64::NAN))),
    ]
}

fn of_table(names: &[String], model: &TableDensity) -> Columns {
    let columns = model.columns();
    let edges = || {
        columns
            .iter()
            .zip(names)
            .flat_map(|(column, name)| column.parents.iter().map(move |&parent| (name, parent)))
    };
    vec![
        ("column".into(), Column::Text(edges().map(|(name, _)| name.clone()).collect())),
        ("parent".into(), Column::Text(edges().map(|(_, parent)| names[parent].clone()).collect())),
    ]
}

impl ModelFile {
    /// The model's parameters, in the user's names and units.
    ///
    /// A separation has a row for each column, in each state. A mixture has one for each Gaussian and column. A tree
    /// has one for each of its coefficients, in their order, with the columns `node`, `kind`,
    /// `output`, `term`, `estimate`, `standard_error`, the 95% interval's `lower` and `upper`, and
    /// `p_value`. A convolutive separation has one for each
    /// frequency and column, with the complex gain from that column to each source. A table's density has
    /// those of its separation, or if it mixes no columns a row for each `column` and `parent`.
    pub fn estimates(&self) -> Table {
        let columns = match self.model() {
            Model::Separation(model) => of_separation(self.columns(), model),
            Model::States(states) => of_states(self.columns(), states.separations()),
            Model::Density(density) => of_separation(self.columns(), density.separation()),
            Model::Table { model, .. } => match self.of_numbers() {
                Some(numbers) if model.components().iter().any(|component| component.is_mixed) => {
                    return numbers.estimates();
                }
                _ => of_table(self.columns(), model),
            },
            Model::Room(model) => of_room(self.columns(), model, self.rate()),
            Model::Mixture(mixture) => of_mixture(self.columns(), mixture),
            Model::Experts { design, model } => of_experts(design, model),
            Model::Markov { design, model } => of_experts(design, model.tree()),
        };
        Table::from_columns(columns).expect("the columns are alike in length, and not in name")
    }
}
