//! Questions to a model with states.

use treewise_core::Samples;
use treewise_linalg::Matrix;
use treewise_prepare::Table;
use treewise_tca::{States, TcaError};

use super::answer::{Block, Content};
use super::components::{kept_columns, require_under, rows_with_text};
use super::question::{Output, Question, Topic};
use crate::error::Error;
use crate::model::{ModelFile, Scores};
use crate::warning::Warning;

fn output(model: &States, output: &Output, x: &Matrix, lengths: &[usize]) -> Result<Block, Error> {
    let x = x.samples();
    Ok(match output {
        Output::LogDensity => Block::column("log_density", model.log_density(x, lengths)?),
        Output::Posteriors => Block::numbered("posterior", model.filter(x, lengths)?),
        Output::Smoothed => Block::numbered("smoothed", model.smooth(x, lengths)?),
        Output::Path => {
            Block::column("state", model.likeliest_path(x, lengths)?.into_iter().map(|k| k as f64))
        }
        _ => {
            return Err(Error::Unsupported(
                "a separation with states gives only its log density, the states' probabilities and their path",
            ));
        }
    })
}

/// The answer to any `question` but one about cleaning.
pub(super) fn content(
    file: &ModelFile,
    model: &States,
    question: &Question,
    table: &Table,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    if question.topic == Topic::Invert {
        return Err(Error::Unsupported(
            "components do not say which state they are of; clean the data instead, or invert with one state's model",
        ));
    }
    let prepared = file.prepare(table, question.drop_missing)?;
    warnings.extend(prepared.notes().iter().map(Warning::from));
    let (x, lengths) = file.as_fitted(table, &prepared)?;
    let path = || model.likeliest_path(x.samples(), &lengths);
    let blocks = match &question.topic {
        Topic::Predict(more) => {
            let more = more.iter().filter(|more| **more != Output::LogDensity);
            let all = [&Output::LogDensity].into_iter().chain(more);
            all.map(|one| output(model, one, &x, &lengths)).collect::<Result<_, _>>()?
        }
        Topic::Only(one) => vec![output(model, one, &x, &lengths)?],
        Topic::Transform(keep) => {
            let count = model.separations()[0].components();
            require_under("component", keep.as_deref().unwrap_or_default(), count)?;
            vec![kept_columns(
                "component",
                model.transform(x.samples(), &path()?)?,
                keep.as_deref(),
            )]
        }
        Topic::Score => {
            return Ok(Content::Scores(Scores::of_logs(
                &model.log_density(x.samples(), &lengths)?,
            )));
        }
        Topic::Likeness(names) => {
            let values = prepared.beside(table, names)?;
            let references =
                Samples::row_major(&values, x.rows(), names.len()).map_err(TcaError::from)?;
            let likeness = model.likeness(x.samples(), &path()?, references)?;
            return Ok(Content::Free(vec![Block::column("likeness", likeness.components)]));
        }
        Topic::Forecast { .. } => {
            return Err(Error::Unsupported("a separation makes no forecasts; fit a Markov tree"));
        }
        _ => return Err(Error::NO_DRAWS),
    };
    Ok(rows_with_text(table, prepared.table_rows(), blocks))
}
