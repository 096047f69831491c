//! The JSON model file: a model with the names of its columns.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use treewise_hme::{Hme, MarkovTree, Mixture};
use treewise_prepare::{Design, Difference, HighPass, PrepareError, Prepared, Selection, Table};
use treewise_tca::{Likeness, Separation, TcaDensity};

use crate::Scores;

const FORMAT: &str = "treewise-model";
const VERSION: u64 = 1;

/// Why a model file cannot be made or opened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelFileError {
    /// It is some other kind of file.
    #[error("this is not a treewise model file; give the file that a fit saved")]
    Foreign,
    /// It ends early.
    #[error("the model file is truncated; copy or fit it again")]
    Truncated,
    /// A later release wrote it.
    #[error("the model file has version {0}, newer than this treewise reads; upgrade treewise")]
    Newer(u64),
    /// Its contents are invalid.
    #[error("the model file is damaged ({0}); copy or fit it again")]
    Damaged(String),
    /// The names do not match the model's columns.
    #[error("the model needs {0} column names, all different")]
    Columns(usize),
    /// The design does not give what the model takes.
    #[error(
        "the design's inputs, targets, classes and offset must be those that the model was fitted to"
    )]
    Design,
    /// The scores are not those of the model's components and groups.
    #[error("the reference scores must be those of the model's own components and groups")]
    Reference,
}

/// A fitted model of any family.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Model {
    /// From TCA or ICA.
    Separation(Separation),
    /// A density on components.
    Density(TcaDensity),
    /// A Gaussian mixture.
    Mixture(Mixture),
    /// A hierarchical mixture of experts.
    Experts {
        /// How its inputs and targets come from a table.
        design: Design,
        /// The model.
        model: Hme,
    },
    /// A hidden Markov decision tree.
    Markov {
        /// How its inputs, targets and sequences come from a table.
        design: Design,
        /// The model.
        model: MarkovTree,
    },
}

impl Model {
    /// The components of a separation, or of a density on them.
    pub fn separation(&self) -> Option<&Separation> {
        match self {
            Self::Separation(separation) => Some(separation),
            Self::Density(density) => Some(density.separation()),
            _ => None,
        }
    }

    /// The design and the tree of a mixture of experts or of a Markov tree.
    pub fn tree(&self) -> Option<(&Design, &Hme)> {
        match self {
            Self::Experts { design, model } => Some((design, model)),
            Self::Markov { design, model } => Some((design, model.tree())),
            _ => None,
        }
    }
}

/// A model, the names of its columns, and what a person should read with it.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    columns: Vec<String>,
    description: String,
    warnings: Vec<String>,
    held_out: Option<Scores>,
    difference: Option<Difference>,
    sequence: Option<String>,
    sampling: Option<Sampling>,
    reference: Option<Reference>,
    model: Model,
}

/// In hertz.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Sampling {
    rate: f64,
    high_pass: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Reference {
    columns: Vec<String>,
    likeness: Likeness,
}

/// What every version starts with.
#[derive(Deserialize)]
struct Stamp {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: Cow<'a, str>,
    version: u64,
    columns: Cow<'a, [String]>,
    description: Cow<'a, str>,
    warnings: Cow<'a, [String]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    held_out: Option<Scores>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    difference: Option<Difference>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sequence: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sampling: Option<Sampling>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reference: Option<Reference>,
    model: Cow<'a, Model>,
}

fn damaged(error: impl ToString) -> ModelFileError {
    ModelFileError::Damaged(error.to_string())
}

fn tree_width(columns: &[String], design: &Design, model: &Hme) -> Result<usize, ModelFileError> {
    let given = (design.input_names().len(), design.targets().len(), design.classes().len());
    let is_matched = given == (model.inputs(), model.targets(), model.classes())
        && design.offset().is_some() == model.has_offsets()
        && design.input_columns() == columns;
    is_matched.then_some(columns.len()).ok_or(ModelFileError::Design)
}

impl ModelFile {
    /// Wraps a model that was fitted to the named `columns`. Those of a mixture of experts are its
    /// design's input columns.
    pub fn new(columns: Vec<String>, model: Model) -> Result<Self, ModelFileError> {
        let width = match &model {
            Model::Separation(separation) => separation.mean().len(),
            Model::Density(density) => density.separation().mean().len(),
            Model::Mixture(mixture) => mixture.columns(),
            Model::Experts { design, model } => tree_width(&columns, design, model)?,
            Model::Markov { design, model } => tree_width(&columns, design, model.tree())?,
        };
        if columns.len() != width || columns.iter().collect::<HashSet<_>>().len() != width {
            return Err(ModelFileError::Columns(width));
        }
        Ok(Self {
            columns,
            description: String::new(),
            warnings: Vec::new(),
            held_out: None,
            difference: None,
            sequence: None,
            sampling: None,
            reference: None,
            model,
        })
    }

    /// Adds the scores of rows that the fit did not see. Any that overflowed are held at the
    /// largest number, since JSON has no infinity.
    #[must_use]
    pub fn with_held_out(self, mut scores: Scores) -> Self {
        scores.log_density = scores.log_density.max(f64::MIN);
        scores.rmse.iter_mut().for_each(|rmse| *rmse = rmse.min(f64::MAX));
        Self { held_out: Some(scores), ..self }
    }

    /// The scores of rows that the fit did not see.
    pub fn held_out(&self) -> Option<&Scores> {
        self.held_out.as_ref()
    }

    /// Records that the model was fitted to changes from row to row.
    #[must_use]
    pub fn with_difference(self, difference: Difference) -> Self {
        Self { difference: Some(difference), ..self }
    }

    /// What to apply to a new table before anything else, if the model was fitted to changes.
    pub fn difference(&self) -> Option<&Difference> {
        self.difference.as_ref()
    }

    /// Records the column that told a separation's trials apart. A tree's is in its design.
    #[must_use]
    pub fn with_sequence(self, column: impl Into<String>) -> Self {
        Self { sequence: Some(column.into()), ..self }
    }

    /// The column that told the fit's trials or sequences apart.
    pub fn sequence(&self) -> Option<&str> {
        self.model.tree().map_or(self.sequence.as_deref(), |(design, _)| design.sequence())
    }

    /// Records the samples a second of the fitted data, and the cutoff of any `high_pass` filter
    /// that shaped the fit.
    pub fn with_sampling(self, rate: f64, high_pass: Option<f64>) -> Result<Self, PrepareError> {
        Table::from_columns(Vec::new())?.with_rate(rate)?;
        high_pass.map(|cutoff| HighPass::new(cutoff, rate)).transpose()?;
        Ok(Self { sampling: Some(Sampling { rate, high_pass }), ..self })
    }

    /// The samples a second of the fitted data, if they were known.
    pub fn rate(&self) -> Option<f64> {
        Some(self.sampling?.rate)
    }

    /// The cutoff of the filter that shaped the fit, in hertz. New data needs no filter.
    pub fn high_pass(&self) -> Option<f64> {
        self.sampling?.high_pass
    }

    /// Records how much the components resemble the reference channels in these `columns`.
    pub fn with_reference(
        self,
        columns: Vec<String>,
        likeness: Likeness,
    ) -> Result<Self, ModelFileError> {
        let sizes = self.model.separation().map(|own| (own.components(), own.members().len()));
        let is_sound = sizes == Some((likeness.components.len(), likeness.groups.len()))
            && likeness.components.iter().chain(&likeness.groups).all(|x| (0.0..=1.0).contains(x));
        let reference = Some(Reference { columns, likeness });
        is_sound.then_some(Self { reference, ..self }).ok_or(ModelFileError::Reference)
    }

    /// The reference channels, and how much the components resemble them.
    pub fn reference(&self) -> Option<(&[String], &Likeness)> {
        self.reference.as_ref().map(|own| (&own.columns[..], &own.likeness))
    }

    /// How the model's inputs and targets come from a table. All of a density's columns are targets.
    pub fn design(&self) -> Design {
        match self.model.tree() {
            Some((design, _)) => design.clone(),
            _ => Design::of_numbers(&[], &self.columns).expect("the names are all different"),
        }
    }

    /// Adds a line on how the model was fitted, and the warnings as the user saw them.
    #[must_use]
    pub fn annotated(self, description: String, warnings: Vec<String>) -> Self {
        Self { description, warnings, ..self }
    }

    /// The names of the model's columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// How the model was fitted.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The warnings as the user saw them.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The model's columns of `table`, matched by name, to which any [`Self::difference`] has been
    /// applied. Rows with missing values are dropped if `drop_missing`, and refused otherwise.
    pub fn prepare<'a>(
        &self,
        table: &'a Table,
        drop_missing: bool,
    ) -> Result<Prepared<'a>, PrepareError> {
        Selection::default().columns(&self.columns).drop_missing(drop_missing).apply(table)
    }

    /// The file's text. It loads again bit for bit.
    pub fn to_json(&self) -> String {
        let envelope = Envelope {
            format: FORMAT.into(),
            version: VERSION,
            columns: (&self.columns).into(),
            description: (&self.description).into(),
            warnings: (&self.warnings).into(),
            held_out: self.held_out.clone(),
            difference: self.difference.clone(),
            sequence: self.sequence.clone(),
            sampling: self.sampling,
            reference: self.reference.clone(),
            model: Cow::Borrowed(&self.model),
        };
        serde_json::to_string(&envelope).expect("records hold only what JSON can") + "\n"
    }

    /// Opens and checks a file's bytes.
    pub fn from_json(bytes: &[u8]) -> Result<Self, ModelFileError> {
        let is_ours = bytes.windows(FORMAT.len()).any(|window| window == FORMAT.as_bytes());
        let fault = |error: serde_json::Error| match () {
            () if error.is_eof() => ModelFileError::Truncated,
            () if is_ours => damaged(error),
            () => ModelFileError::Foreign,
        };
        match serde_json::from_slice(bytes).map_err(fault)? {
            Stamp { format, .. } if format != FORMAT => return Err(ModelFileError::Foreign),
            Stamp { version, .. } if version > VERSION => {
                return Err(ModelFileError::Newer(version));
            }
            Stamp { .. } => {}
        }
        let envelope: Envelope<'_> = serde_json::from_slice(bytes).map_err(fault)?;
        let file = Self::new(envelope.columns.into_owned(), envelope.model.into_owned());
        let mut file = file.map_err(damaged)?;
        if let Some(Sampling { rate, high_pass }) = envelope.sampling {
            file = file.with_sampling(rate, high_pass).map_err(damaged)?;
        }
        if let Some(Reference { columns, likeness }) = envelope.reference {
            file = file.with_reference(columns, likeness).map_err(damaged)?;
        }
        let Envelope { held_out, difference, sequence, .. } = envelope;
        let file = Self { held_out, difference, sequence, ..file };
        Ok(file.annotated(envelope.description.into_owned(), envelope.warnings.into_owned()))
    }
}
