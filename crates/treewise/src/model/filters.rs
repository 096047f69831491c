//! The filters and the reference that shape a fit.

use treewise_prepare::PrepareError;
use treewise_prepare::internal::Filter;

use super::file::ModelFile;
use crate::spec::Spec;

/// The filters' frequencies in hertz: the high-pass, the low-pass and the notch.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Cutoffs(pub(crate) [Option<f64>; 3]);

impl Cutoffs {
    pub(crate) fn of(spec: &Spec) -> Self {
        Self([spec.high_pass, spec.low_pass, spec.notch])
    }

    pub(crate) fn filter(self, rate: Option<f64>) -> Result<Filter, PrepareError> {
        let stages = [Filter::high_pass, Filter::low_pass, Filter::notch].into_iter().zip(self.0);
        stages.into_iter().try_fold(Filter::default(), |filter, (add, cutoff)| match cutoff {
            Some(cutoff) => add(filter, cutoff, rate.ok_or(PrepareError::NoRate)?),
            None => Ok(filter),
        })
    }

    /// A phrase for each filter, and for any average reference.
    pub(crate) fn in_words(self, is_averaged: bool) -> Vec<String> {
        let stages = ["high-passed", "low-passed", "notched"].into_iter().zip(self.0);
        let filters = stages.filter_map(|(verb, cutoff)| Some(format!("{verb} at {} Hz", cutoff?)));
        filters.chain(is_averaged.then(|| "average-referenced".into())).collect()
    }
}

/// Takes from some `columns` of each row of `values`, which has this `width`, their mean.
pub(crate) fn subtract_average(values: &mut [f64], width: usize, columns: &[usize]) {
    for row in values.chunks_exact_mut(width).filter(|_| !columns.is_empty()) {
        let average = columns.iter().map(|&j| row[j]).sum::<f64>() / columns.len() as f64;
        columns.iter().for_each(|&j| row[j] -= average);
    }
}

impl Spec {
    /// Whether it asks for a filter or an average reference.
    #[doc(hidden)]
    pub fn is_filtered(&self) -> bool {
        Cutoffs::of(self) != Cutoffs::default() || self.average_reference
    }
}

impl ModelFile {
    pub(super) fn cutoffs(&self) -> Cutoffs {
        let [_, low_pass, notch] = self.specification().map(Cutoffs::of).unwrap_or_default().0;
        Cutoffs([self.high_pass(), low_pass, notch])
    }

    /// A phrase for each filter that shaped the fit, and for any average reference.
    #[doc(hidden)]
    pub fn filters_in_words(&self) -> Vec<String> {
        self.cutoffs().in_words(!self.averaged.is_empty())
    }
}
