//! A fitted model for another fit to go on from.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use super::settings::Spec;
use crate::model::ModelFile;

/// The model that a fit begins at. A [`ModelFile`] converts into it. A specification holds all of
/// that model, so the new model's file can repeat the fit.
#[derive(Clone, Debug, PartialEq)]
pub struct StartModel(pub(crate) Arc<ModelFile>);

impl From<ModelFile> for StartModel {
    fn from(mut file: ModelFile) -> Self {
        // Otherwise a file would hold every model that came before it.
        file.specification.iter_mut().for_each(|spec| spec.start_model = None);
        Self(file.into())
    }
}

impl Serialize for StartModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<Value>(&self.0.to_json())
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StartModel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Value::deserialize(deserializer)?.to_string();
        ModelFile::from_json(text.as_bytes()).map(Self::from).map_err(de::Error::custom)
    }
}

impl Spec {
    /// This specification, in which each unset option that states the model is that of any start.
    pub(crate) fn continued(&self) -> Cow<'_, Self> {
        let start = self.start_model.as_ref().and_then(|start| start.0.specification());
        let Some(old) = start.filter(|old| old.task == self.task) else {
            return Cow::Borrowed(self);
        };
        let mut spec = self.clone();
        macro_rules! inherit {
            ($($option:ident)+; $($switch:ident)+) => {
                $(spec.$option = spec.$option.or_else(|| old.$option.clone());)+
                $(spec.$switch |= old.$switch;)+
            };
        }
        inherit!(
            gate_inputs expert_inputs gates gate_units expert_units offset trials censored subject
            sequence lags shared difference ridge model covariance factors first_set shrinkage;
            markov stationary zero_inflated shared_variance
        );
        let chosen = self.start_model.as_ref().and_then(|start| start.0.model().tree());
        let chosen = chosen.map(|(_, tree)| tree).filter(|_| old.auto_family);
        spec.zero_inflated |= chosen.is_some_and(|tree| tree.is_zero_inflated());
        if spec.family.is_none() && spec.families.is_none() && !spec.auto_family {
            spec.family = old.family;
            spec.families = chosen.map(|tree| tree.families()).or_else(|| old.families.clone());
        }
        Cow::Owned(spec)
    }
}
