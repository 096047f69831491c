//! What a fit found in a recording: its bad data, and the kind of each component.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use treewise_prepare::Table;
use treewise_scalp::internal::{Montage, of_groups};
use treewise_scalp::{Kind, Verdict};
use treewise_tca::Separation;

use super::file::ModelFile;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub(crate) bad_channels: Vec<String>,
    pub(crate) bad_spans: Vec<[usize; 2]>,
    /// In metres, for the columns whose places the recording gave.
    pub(crate) positions: BTreeMap<String, [f64; 3]>,
    /// A list for each separation.
    pub(crate) verdicts: Vec<Vec<Verdict>>,
}

impl Findings {
    /// Whether there is a verdict on each component of these `separations`, and on no other.
    pub(super) fn suit(&self, separations: &[Separation]) -> bool {
        self.verdicts.iter().map(Vec::len).eq(separations.iter().map(Separation::components))
    }
}

impl ModelFile {
    /// The kind of each component, with the evidence. Only the separation of a recording with a
    /// known rate has any, and sound has none. With states, ask [each one's model](Self::of_state).
    pub fn kinds(&self) -> &[Verdict] {
        if self.model().separation().is_some() { self.kinds_in(0) } else { &[] }
    }

    /// The same for each group.
    pub fn group_kinds(&self) -> Vec<Verdict> {
        match self.model().separation().filter(|_| !self.kinds().is_empty()) {
            Some(model) => of_groups(self.kinds(), &model.members(), model.variance_shares()),
            None => Vec::new(),
        }
    }

    /// The verdicts on the components of one `state`, or for 0 on those of the only separation.
    #[doc(hidden)]
    pub fn kinds_in(&self, state: usize) -> &[Verdict] {
        self.findings
            .as_ref()
            .and_then(|found| found.verdicts.get(state))
            .map_or(&[], Vec::as_slice)
    }

    /// The components of one `state` that are surely of one of these `kinds`.
    #[doc(hidden)]
    pub fn sure_of(&self, state: usize, kinds: &[Kind]) -> Vec<usize> {
        let is_chosen = |verdict: &Verdict| verdict.is_sure() && kinds.contains(&verdict.kind);
        let numbered = self.kinds_in(state).iter().enumerate();
        numbered.filter(|(_, verdict)| is_chosen(verdict)).map(|(u, _)| u).collect()
    }

    /// The channels that the fit found flat or noisy. Under [`reject`](crate::Spec::reject) they
    /// stay among the model's columns, with no weight.
    pub fn bad_channels(&self) -> &[String] {
        self.findings.as_ref().map_or(&[], |found| &found.bad_channels)
    }

    /// The first and the last row of each bad stretch that the fit found. Rows count from 0, through
    /// all its tables.
    pub fn bad_spans(&self) -> &[[usize; 2]] {
        self.findings.as_ref().map_or(&[], |found| &found.bad_spans)
    }

    /// Whether column number `column` has a weight in any component.
    #[doc(hidden)]
    pub fn is_weighted(&self, column: usize) -> bool {
        let mut rows = self.model().separations().iter().map(|model| model.mixing().row(column));
        rows.any(|weights| weights.iter().any(|&weight| weight != 0.0))
    }

    /// The places of the columns that have weights: by the positions in any `table`, or else by those
    /// of the fit, or else by their names.
    #[doc(hidden)]
    pub fn montage(&self, table: Option<&Table>) -> Option<Montage> {
        let in_table =
            |name: &str| table.and_then(|table| table.sensor(table.find(name).ok()?).position);
        let in_fit = |name: &str| self.findings.as_ref()?.positions.get(name).copied();
        let has_own = self.columns().iter().any(|name| in_table(name).is_some());
        let columns = self.columns().iter().enumerate().map(|(j, name)| {
            let position = if has_own { in_table(name) } else { in_fit(name) };
            self.is_weighted(j).then_some((name.as_str(), position))
        });
        Montage::new(&Vec::from_iter(columns))
    }
}
