//! On-line EM, on a table that comes piece by piece.

use treewise_core::Control;
use treewise_hme::{Hme, HmeError, Mixture, Online};
use treewise_prepare::{Design, Encoded, PrepareError};

use super::data::OpenPieces;
use super::em::{Config, Extent, described, in_classes};
use super::options::set;
use super::tally::{Tally, of_sample};
use crate::error::Error;
use crate::model::{Model, ModelFile, observations_of};
use crate::source::{Source, exclude};
use crate::spec::{Setting, Spec, SpecError};
use crate::warning::Warning;

#[derive(Clone, Debug)]
enum Learner {
    Tree(Online<Hme>),
    Mixture(Online<Mixture>),
}

/// What a pass does with the rows.
#[derive(Clone, Copy)]
enum Pass {
    Learn,
    Review,
}

impl Learner {
    fn take(&mut self, pass: Pass, rows: &Encoded) -> Result<(), HmeError> {
        match (self, pass) {
            (Self::Tree(online), Pass::Learn) => online.partial_fit(observations_of(rows)),
            (Self::Tree(online), Pass::Review) => online.review(observations_of(rows)),
            (Self::Mixture(online), Pass::Learn) => {
                online.partial_fit(rows.targets(), rows.weights())
            }
            (Self::Mixture(online), Pass::Review) => online.review(rows.targets(), rows.weights()),
        }
    }
}

/// What the first piece settles.
#[derive(Clone, Debug)]
struct Started {
    design: Design,
    learner: Learner,
    warnings: Vec<Warning>,
    names: Vec<String>,
    units: Vec<String>,
}

/// A tree of experts or a Gaussian mixture that learns from one table after another, in constant
/// memory. The first table settles the columns and their categories.
///
/// ```
/// use treewise::prepare::Table;
/// use treewise::{Control, OnlineFit, Spec};
///
/// let mut online = OnlineFit::new(&Spec::prediction(["2"]).experts(2), &Control::default())?;
/// for batch in 0..20 {
///     let row = |i: u32| {
///         let x = 2.0 * f64::from(500 * batch + i).sin();
///         [x, x.abs() + 0.1 * f64::from(i * i).sin()]
///     };
///     online.partial_fit(Table::row_major((0..500).flat_map(row).collect(), 500, 2)?)?;
/// }
/// assert!(online.model()?.description().ends_with("on 10000 rows"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct OnlineFit {
    spec: Spec,
    control: Control,
    started: Option<Started>,
    tally: Tally,
}

impl OnlineFit {
    /// Begins the fit that `spec` describes, which is taken to be [`online`](Spec::online).
    pub fn new(spec: &Spec, control: &Control) -> Result<Self, Error> {
        if spec.passes.is_some() {
            let wanted = "unset when the caller makes the passes";
            return Err(SpecError::invalid(Setting::Passes, wanted).into());
        }
        let spec = spec.continued().into_owned().online(true);
        spec.check()?;
        Ok(Self::checked(spec, control))
    }

    fn checked(spec: Spec, control: &Control) -> Self {
        Self { control: spec.seeded(control), spec, started: None, tally: Tally::default() }
    }

    fn start(&self, first: &Source<'_>) -> Result<Started, Error> {
        let (design, notes) = self.spec.design(&first.table, None, Default::default())?;
        let memory = self.spec.memory;
        let learner = match Config::new(&self.spec, &design, &self.control)? {
            Config::Tree(config) => Learner::Tree(set!(config.online(), memory = memory)),
            Config::Mixture(config) => Learner::Mixture(set!(config.online(), memory = memory)),
        };
        let (warnings, names) = (of_sample(&notes), first.table.names());
        let units = first.table.units_of(names);
        Ok(Started { design, learner, warnings, names: names.into(), units })
    }

    fn take(&mut self, pass: Pass, mut piece: Source<'_>) -> Result<(), Error> {
        exclude(&[], std::slice::from_mut(&mut piece))?;
        let started = match self.started.take() {
            Some(started) => started,
            None => self.start(&piece)?,
        };
        let Started { design, learner, names, units, .. } = self.started.insert(started);
        piece.adapt(|table| table.in_units(names, units))?;
        let (rows, mut tally) = Tally::of(design, &piece, self.spec.gaps())?;
        tally.find_wild_cells(design, &piece.table);
        if let Some(rows) = rows {
            let taken = learner.take(pass, &rows).map_err(Error::placed(&piece.table, &rows));
            taken.map_err(in_classes(design))?;
        }
        self.tally.merge(tally);
        Ok(())
    }

    fn pass(&mut self, pass: Pass, piece: Source<'_>) -> Result<(), Error> {
        let blame = piece.blame();
        self.take(pass, piece).map_err(blame)
    }

    /// Learns from the rows of one more table.
    pub fn partial_fit<'a>(&mut self, table: impl Into<Source<'a>>) -> Result<(), Error> {
        self.pass(Pass::Learn, table.into())
    }

    /// The model so far. Its likelihood scores each row as it was predicted when it came.
    pub fn model(&self) -> Result<ModelFile, Error> {
        let Started { design, learner, warnings, names, units } =
            self.started.as_ref().ok_or(PrepareError::Empty("row"))?;
        let model = match learner {
            Learner::Tree(online) => {
                online.model().map(|model| Model::Experts { design: design.clone(), model })
            }
            Learner::Mixture(online) => online.model().map(Model::Mixture),
        };
        let model = model.map_err(Error::from).map_err(in_classes(design))?;
        let extent = Extent { rows: self.tally.rows, sequences: 1 };
        let warnings = [warnings.clone(), self.tally.warnings()].concat();
        let mut file = described(&self.spec, design, model, extent, warnings)?;
        file.keep_units(names, units);
        file.specification = Some(self.spec.clone());
        Ok(file)
    }
}

/// Learns in each of the specification's passes, and scores the model in one more.
pub(super) fn fit(
    spec: &Spec,
    mut open: OpenPieces<'_>,
    control: &Control,
) -> Result<ModelFile, Error> {
    if !spec.online {
        return Err(Error::Unsupported("only an on-line fit takes a table piece by piece"));
    }
    let mut online = OnlineFit::checked(spec.clone(), control);
    for pass in std::iter::repeat_n(Pass::Learn, spec.passes.unwrap_or(1)).chain([Pass::Review]) {
        // Each pass meets the same rows, which are counted once.
        online.tally = Tally::default();
        open()?.try_for_each(|piece| online.pass(pass, piece?))?;
    }
    online.model()
}

/// The same for a table that is held whole.
pub(super) fn fit_whole(
    spec: &Spec,
    source: Source<'_>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let open = || Ok(Box::new(std::iter::once(Ok(source.borrowed()))) as _);
    fit(spec, Box::new(open), control)
}
