//! The saved form of a [`TableDensity`]. A released version never changes.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use treewise_core::internal::{ReportRecord, Version};
use treewise_linalg::Matrix;
use treewise_tca::TcaDensity;

use crate::column::Column;
use crate::density::Joint;
use crate::describe::Separated;
use crate::factor::{Head, Layout};
use crate::graph::Node;
use crate::rotation::{ComponentGraph, Components, Rotation};
use crate::{TableDensity, Warning};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ComponentsRecord {
    Tree(Box<TcaDensity>),
    /// The unmixing matrix lies row by row.
    Graph {
        mean: Vec<f64>,
        unmixing: Vec<f64>,
        nodes: Vec<Node>,
    },
}

#[derive(Serialize, Deserialize)]
struct RotationRecord {
    columns: Vec<usize>,
    components: ComponentsRecord,
    precision: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version<1>,
    columns: Vec<Column>,
    rotation: Option<RotationRecord>,
    graphs: Vec<Vec<Node>>,
    gaps: Vec<(usize, Node)>,
    separated: Option<Separated>,
    rows: usize,
    log_likelihood: f64,
    usual: f64,
    report: ReportRecord<Warning>,
}

/// Whether the `nodes` describe each variable once, after its parents, but for those that are `given`.
/// A variable has so many `classes`, and may have a number.
fn is_graph<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    layout: &Layout,
    given: &[usize],
    kind: impl Fn(usize) -> (usize, bool),
) -> bool {
    let mut is_known = vec![false; layout.slots.len()];
    let learn = |is_known: &mut [bool], variable: usize| {
        is_known.get_mut(variable).is_some_and(|is_known| !std::mem::replace(is_known, true))
    };
    let is_start = given.iter().all(|&variable| learn(&mut is_known, variable));
    let mut is_next = |node: &Node| {
        let is_sound = node.factors().all(|factor| {
            factor.is_sound(|feature| layout.owner(feature).is_some_and(|v| is_known[v]))
        });
        is_sound && learn(&mut is_known, node.variable) && {
            let (classes, has_number) = kind(node.variable);
            node.classes.as_ref().map_or(Head::Classes(1), |factor| factor.head)
                == Head::Classes(classes)
                && node.experts.is_some() == has_number
                && (node.expert_count() > 0) == has_number
        }
    };
    is_start && nodes.into_iter().all(&mut is_next) && !is_known.contains(&false)
}

impl RotationRecord {
    fn new(rotation: &Rotation) -> Self {
        let components = match &rotation.components {
            Components::Tree(tree) => ComponentsRecord::Tree(tree.clone()),
            Components::Graph(graph) => ComponentsRecord::Graph {
                mean: graph.mean.clone(),
                unmixing: graph.unmixing.as_slice().into(),
                nodes: graph.nodes.clone(),
            },
        };
        Self {
            columns: rotation.columns.clone(),
            components,
            precision: rotation.precision.as_slice().into(),
        }
    }

    fn into_rotation(self) -> Option<Rotation> {
        let size = self.columns.len();
        let square = |values| Matrix::from_vec(values, size, size).ok().filter(|_| size > 0);
        let components = match self.components {
            ComponentsRecord::Tree(tree) => Components::Tree(tree),
            ComponentsRecord::Graph { mean, unmixing, nodes } => {
                let graph = ComponentGraph::new(mean, square(unmixing)?, nodes)?;
                is_graph(graph.nodes.iter(), &graph.layout, &[], |_| (1, true))
                    .then_some(Components::Graph(Box::new(graph)))?
            }
        };
        let rotation =
            Rotation { columns: self.columns, components, precision: square(self.precision)? };
        (rotation.mean().len() == size).then_some(rotation)
    }
}

impl Record {
    fn into_model(self) -> Option<TableDensity> {
        let width = self.columns.len();
        (width > 0 && self.columns.iter().all(Column::is_sound)).then_some(())?;
        let rotation =
            self.rotation.map_or(Some(None), |record| record.into_rotation().map(Some))?;
        let joint = Joint::new(self.columns, rotation, self.graphs, self.gaps);
        let kind = |variable: usize| {
            joint
                .columns
                .get(variable)
                .map_or((2, false), |column| (column.classes(), column.numbers().is_some()))
        };
        let is_whole = |graph: &Vec<Node>| {
            let nodes = graph.iter().chain(joint.gaps.iter().map(|(_, node)| node));
            is_graph(nodes, &joint.layout, joint.mixed(), kind)
        };
        let is_separated = |Separated { columns, separation, components }: &Separated| {
            columns.len() == separation.mean().len()
                && columns.is_sorted_by(|a, b| a < b)
                && columns.iter().all(|&j| j < width)
                && components.len() == separation.components()
        };
        let is_sound = !joint.graphs.is_empty()
            && joint.graphs.iter().all(is_whole)
            && joint.gaps.iter().all(|(column, node)| *column < width && node.variable >= width)
            && self.separated.as_ref().is_none_or(is_separated);
        is_sound.then(|| TableDensity {
            joint,
            separated: self.separated,
            rows: self.rows.max(1),
            log_likelihood: self.log_likelihood,
            usual: self.usual,
            report: self.report.into(),
        })
    }
}

impl Serialize for TableDensity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = Record {
            version: Version,
            columns: self.joint.columns.clone(),
            rotation: self.joint.rotation.as_ref().map(RotationRecord::new),
            graphs: self.joint.graphs.clone(),
            gaps: self.joint.gaps.clone(),
            separated: self.separated.clone(),
            rows: self.rows,
            log_likelihood: self.log_likelihood,
            usual: self.usual,
            report: self.report.clone().into(),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TableDensity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let model = Record::deserialize(deserializer)?.into_model();
        model.ok_or_else(|| D::Error::custom("the factors do not suit the table's columns"))
    }
}
