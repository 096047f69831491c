//! Wild values in rows that come after the units were fixed.

use crate::data::observations::Observations;
use crate::data::scaling::Scaling;
use crate::data::wild::{LeftOut, WildValues};

impl Scaling {
    /// The rows of a batch or a partition that hold a wild value which the model would take as it is.
    pub(crate) fn wild_rows(&self, data: &Observations<'_>) -> Option<LeftOut> {
        let is_open = |&j: &usize| !self.inputs[j].is_limited();
        let inputs = self.filled_columns().inputs.into_iter().filter(is_open);
        let inputs = inputs.map(|j| WildValues::find(data, |i| data.inputs.x.get(i, j)));
        let is_minded = |&j: &usize| {
            self.description(j).support.can_be_wild() && !self.description(j).resists_outliers
        };
        let targets = (0..data.targets.columns()).filter(is_minded);
        let targets = targets.map(|j| WildValues::find(data, |i| data.targets.get(i, j)));
        LeftOut::of(data, inputs.chain(targets))
    }
}
