//! Mixing some columns into components.

use treewise_linalg::Matrix;
use treewise_tca::{DensityConfig, Search, Structure, TcaConfig, TcaError};

use super::whole::Table;
use crate::column::spread_rows;
use crate::factor::{LONE_COST_SHARE, Limits};
use crate::rotation::{Components, Found, Rotation, fit_graph, weight_cost};
use crate::search::Effort;

/// The rows that W and the components' graph are fitted to, for each column and at least.
const ROWS_A_COLUMN: usize = 1000;
const LEAST_ROWS: usize = 20_000;

impl Table<'_> {
    fn tca(&self) -> TcaConfig {
        let common = &self.config.common;
        let mut config = TcaConfig::default()
            .structure(Structure::Tree)
            .control(common.control.clone().threads(0));
        config = common.starts.into_iter().fold(config, TcaConfig::starts);
        config = common.max_iterations.into_iter().fold(config, TcaConfig::max_iterations);
        common.tolerance.into_iter().fold(config, TcaConfig::tolerance)
    }

    /// The `columns` in at most so many `rows`, off their grids.
    fn block(&self, columns: &[usize], rows: usize) -> Matrix {
        let all =
            self.learnt.jittered(self.filled.samples(), &spread_rows(self.filled.rows(), rows));
        Matrix::from_fn(all.rows(), columns.len(), |i, k| all[(i, columns[k])])
    }

    /// The density of these `columns` on components, and the nats that describe it. There is none unless
    /// it beats a `rival` description length for each row.
    ///
    /// Where few components have a second parent, the tree of Bach and Jordan is tried too.
    pub(super) fn rotation(
        &self,
        columns: &[usize],
        rival: f64,
    ) -> Result<Option<(Rotation, f64)>, TcaError> {
        let (size, weight) = (columns.len(), self.learnt.weight);
        let x = self.block(columns, LEAST_ROWS.max(ROWS_A_COLUMN * size));
        // The whole search of TCA costs more than all the rest, so a plain descent first shows whether it may pay.
        let starts = [self.tca().search(Search::Descent).refine(false), self.tca()];
        let limits = Limits { cost_share: LONE_COST_SHARE, ..self.effort.limits };
        let effort = Effort { limits, ..self.effort };
        let Some(Found { graph, cost, is_free }) =
            fit_graph(x.samples(), weight, &starts, rival, effort)?
        else {
            return Ok(None);
        };
        let judged = |components: Components, cost: f64| {
            let rotation = Rotation::new(columns.to_vec(), components, x.samples());
            let length = cost - weight * rotation.log_densities(x.samples()).iter().sum::<f64>();
            (rotation, length)
        };
        let beyond_a_tree = graph.nodes.iter().filter(|node| {
            node.parents(&graph.layout).len() > 1
                || node.factors().any(|factor| factor.shares_scale())
        });
        let is_like_a_tree = is_free && 3 * beyond_a_tree.count() <= size;
        let mut best = judged(Components::Graph(Box::new(graph)), cost);
        if best.1 > rival * weight * x.rows() as f64 {
            return Ok(None);
        }
        if is_like_a_tree {
            match DensityConfig::from(self.tca()).fit(x.samples()) {
                Err(TcaError::Run(error)) => return Err(error.into()),
                Err(_) => {}
                Ok(tree) => {
                    let cost =
                        tree.parameters() as f64 * weight_cost(x.rows() as f64 * weight, size);
                    let tree = judged(Components::Tree(Box::new(tree)), cost);
                    best = if tree.1 < best.1 { tree } else { best };
                }
            }
        }
        Ok(Some((best.0, cost)))
    }
}
