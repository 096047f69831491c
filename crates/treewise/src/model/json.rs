//! The model file's format. Version 2 adds the specification, the units, the warnings' kinds, the
//! importances, any comparison and what was found in a recording to version 1, and
//! changes nothing that version 1 had.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use treewise_prepare::Difference;

use super::error::ModelFileError;
use super::file::{Candidate, ClassType, FamilyScore, ModelFile, Reference, Sampling, VERSION};
use super::findings::Findings;
use super::kinds::Model;
use super::scores::Scores;
use crate::explain::Importance;
use crate::spec::Spec;
use crate::warning::WarningKind;

const FORMAT: &str = "treewise-model";
/// The newest version of any family's record that this release reads.
const RECORD_VERSION: u64 = 1;

/// What every version starts with.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: Cow<'a, str>,
    version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    specification: Option<Spec>,
    columns: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    units: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    class_type: Option<ClassType>,
    description: String,
    warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warning_kinds: Vec<WarningKind>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    averaged: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    findings: Option<Findings>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    comparison: Vec<Candidate>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    family_comparison: Vec<FamilyScore>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    importances: Vec<Importance>,
    model: Cow<'a, Model>,
}

fn damaged(error: impl ToString) -> ModelFileError {
    ModelFileError::Damaged(error.to_string())
}

/// The highest version of the records in `value`, which may hold others.
fn newest_record(value: &Value) -> Option<u64> {
    match value {
        Value::Object(fields) => {
            let version = fields.get("version").and_then(Value::as_u64);
            fields.values().map(newest_record).chain([version]).max()?
        }
        Value::Array(items) => items.iter().map(newest_record).max()?,
        _ => None,
    }
}

/// Why the contents of a file whose header is sound did not load.
fn diagnose(bytes: &[u8], error: serde_json::Error) -> ModelFileError {
    let whole = serde_json::from_slice::<Value>(bytes).unwrap_or_default();
    match whole.get("model").and_then(newest_record) {
        Some(version) if version > RECORD_VERSION => ModelFileError::Newer(version),
        _ => damaged(error),
    }
}

impl ModelFile {
    /// The file's text. It loads again bit for bit.
    pub fn to_json(&self) -> String {
        let envelope = Envelope {
            format: FORMAT.into(),
            version: self.version,
            specification: self.specification.clone(),
            columns: self.columns.clone(),
            units: self.units.clone(),
            class_type: self.class_type,
            description: self.description.clone(),
            warnings: self.warnings.clone(),
            warning_kinds: self.warning_kinds.clone(),
            held_out: self.held_out.clone(),
            difference: self.difference.clone(),
            sequence: self.sequence.clone(),
            sampling: self.sampling,
            reference: self.reference.clone(),
            averaged: self.averaged.clone(),
            findings: self.findings.clone(),
            comparison: self.comparison.clone(),
            family_comparison: self.family_comparison.clone(),
            importances: self.importances.clone(),
            model: Cow::Borrowed(&self.model),
        };
        serde_json::to_string(&envelope).expect("records hold only what JSON can") + "\n"
    }

    /// Opens and checks a file's bytes.
    pub fn from_json(bytes: &[u8]) -> Result<Self, ModelFileError> {
        let is_ours = || bytes.windows(FORMAT.len()).any(|window| window == FORMAT.as_bytes());
        let header: Header = serde_json::from_slice(bytes).map_err(|error| match error {
            _ if error.is_eof() => ModelFileError::Truncated,
            _ if is_ours() => damaged(error),
            _ => ModelFileError::Foreign,
        })?;
        if header.format != FORMAT {
            return Err(ModelFileError::Foreign);
        }
        if header.version > VERSION {
            return Err(ModelFileError::Newer(header.version));
        }
        let envelope: Envelope<'_> =
            serde_json::from_slice(bytes).map_err(|error| diagnose(bytes, error))?;
        let mut file = Self::new(envelope.columns, envelope.model.into_owned()).map_err(damaged)?;
        if let Some(Sampling { rate, high_pass }) = envelope.sampling {
            file = file.with_sampling(rate, high_pass).map_err(damaged)?;
        }
        if let Some(Reference { columns, likeness }) = envelope.reference {
            file = file.with_reference(columns, likeness).map_err(damaged)?;
        }
        if envelope.averaged.iter().any(|&column| column >= file.columns.len())
            || envelope.findings.as_ref().is_some_and(|found| !found.suit(file.model.separations()))
        {
            return Err(damaged("its kinds or its average reference are not those of its model"));
        }
        Ok(Self {
            averaged: envelope.averaged,
            findings: envelope.findings,
            version: envelope.version,
            specification: envelope.specification,
            units: envelope.units,
            class_type: envelope.class_type,
            description: envelope.description,
            warnings: envelope.warnings,
            warning_kinds: envelope.warning_kinds,
            held_out: envelope.held_out,
            difference: envelope.difference,
            sequence: envelope.sequence,
            comparison: envelope.comparison,
            family_comparison: envelope.family_comparison,
            importances: envelope.importances,
            ..file
        })
    }
}
