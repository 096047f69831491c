//! Questions about the sources of a convolutive separation.

use treewise_prepare::Table;
use treewise_rooms::{Recording, RoomModel};

use super::answer::Content;
use super::components::{kept_columns, require_under, rows_with_text};
use super::question::{Question, Topic};
use crate::error::Error;
use crate::model::ModelFile;
use crate::warning::Warning;

pub(super) fn content(
    file: &ModelFile,
    model: &RoomModel,
    question: &Question,
    table: &Table,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    match &question.topic {
        Topic::Transform(keep) => {
            require_under("source", keep.as_deref().unwrap_or_default(), model.sources())?;
            let prepared = file.prepare(table, question.drop_missing)?;
            warnings.extend(prepared.notes().iter().map(Warning::from));
            let lengths = file.segments_at_fitted_rate(table, &prepared)?;
            let sources = model
                .transform(Recording::segments(prepared.samples(), &lengths))
                .map_err(|error| Error::of_room(error, file.columns()))?;
            let block = kept_columns("source", sources, keep.as_deref());
            Ok(rows_with_text(table, prepared.table_rows(), vec![block]))
        }
        Topic::Clean { groups, in_states, .. } if !(groups.is_empty() && in_states.is_empty()) => {
            Err(Error::Unsupported(
                "a convolutive separation has no groups or states; name the sources",
            ))
        }
        Topic::Clean { components, .. } => {
            require_under("source", components, model.sources())?;
            let dropped = (0..model.sources()).filter(|source| components.contains(source));
            let components = Vec::from_iter(dropped);
            let removal =
                file.remove(table, std::slice::from_ref(&components), question.manner())?;
            warnings.extend(removal.notes.iter().map(Warning::from));
            Ok(Content::Cleaned { removal, components })
        }
        Topic::Invert | Topic::Likeness(_) | Topic::BandLosses(_) => Err(Error::Unsupported(
            "a convolutive separation only gives its sources, or removes some from a recording",
        )),
        Topic::Predict(_)
        | Topic::Only(_)
        | Topic::Score
        | Topic::Sample { .. }
        | Topic::Importances { .. }
        | Topic::Effect { .. }
        | Topic::Outliers(_)
        | Topic::Forecast { .. } => Err(Error::NoDensity),
    }
}
