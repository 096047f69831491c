//! Fits that begin at a given model, or at given estimates.

use std::sync::Arc;

use crate::data::error::{HmeError, require};
use crate::engine::tree::{Tree, Vertex};
use crate::predict::coefficients::{estimates, linear_parameter_count};
use crate::predict::model::Hme;
use crate::search::config::HmeConfig;
use crate::search::given::{GivenTree, match_estimates};
use crate::search::select::Chosen;
use crate::search::shape::{Shape, Size};
use crate::search::single::{template, with_chosen, with_continued};
use crate::search::task::Task;

impl Hme {
    /// What a fit needs to go on from this model.
    pub(super) fn given(&self) -> Arc<GivenTree> {
        Arc::new(GivenTree {
            scaling: self.scaling.clone(),
            input_mixture: self.input_mixture.clone(),
            trees: self.members.iter().map(|member| member.tree.clone()).collect(),
            rows: self.summary.score.rows,
        })
    }
}

impl HmeConfig {
    /// Begins EM at the one tree of `model`, whose units and size the fit keeps. For a Markov tree
    /// give its [`tree`](crate::MarkovTree::tree). The other settings must state the same model,
    /// but may change what the experts share. An on-line fit remembers the model's rows.
    #[must_use]
    pub fn start(self, model: &Hme) -> Self {
        Self { start: Some(model.given()), ..self }
    }

    fn tree_of_values(
        &self,
        task: &Task<'_>,
        shape: &Shape,
        values: &[f64],
    ) -> Result<Tree, HmeError> {
        let (scaling, nodes) = (&task.scaling, &task.nodes);
        require(
            !scaling.kinds.has_network()
                && scaling.kinds.custom.is_none()
                && nodes.of_inputs.is_none(),
            "only linear gates and experts have estimates to start from; start from a model",
        )?;
        let (mut tree, mut rest) = (template(task, self, shape), values);
        let of = |vertex: &Vertex| {
            Vec::from_iter(estimates(scaling, nodes, vertex).iter().map(|found| found.estimate))
        };
        let wanted = tree.0.iter().map(|vertex| of(vertex).len()).sum();
        if values.len() != wanted {
            return Err(HmeError::StartValues { found: values.len(), wanted });
        }
        for vertex in &mut tree.0 {
            let values;
            (values, rest) = rest.split_at(of(vertex).len());
            require(
                match_estimates(vertex, linear_parameter_count(scaling, nodes, vertex), values, of),
                "a starting value is out of range; give positive scales, rising thresholds and probabilities that sum to 1",
            )?;
        }
        Ok(tree)
    }

    /// Hands to `job` the one tree that follows from any given start, or else from a search.
    pub(super) fn with_tree<T>(
        &self,
        task: &Task<'_>,
        job: impl FnOnce(Chosen<'_>) -> Result<T, HmeError>,
    ) -> Result<T, HmeError> {
        let tree = match (&self.start, &self.start_values, &self.size) {
            (Some(given), ..) => given.trees[0].clone(),
            (_, Some(values), Size::Among(shapes)) => {
                self.tree_of_values(task, &shapes[0], values)?
            }
            _ => return with_chosen(task, self, job),
        };
        with_continued(task, self, tree, job)
    }
}
