//! The kind of each component of a recording.

use std::ops::Range;

use treewise_core::Samples;
use treewise_core::internal::map_items;
use treewise_linalg::Matrix;
use treewise_scalp::Verdict;
use treewise_scalp::internal::Evidence;
use treewise_tca::Separation;

use super::recording::Recording;
use crate::error::Error;
use crate::model::{Findings, ModelFile};
use crate::spec::Spec;

/// A long recording is judged on so many stretches, which hold the larger of so many numbers and so
/// many seconds.
const STRETCHES: usize = 8;
const MOST_CELLS: usize = 1 << 22;
const LEAST_SECONDS: f64 = 80.0;

/// At most `most` of the `rows`, in a few stretches that are spread over them.
fn excerpt(rows: Vec<usize>, most: usize) -> Vec<usize> {
    if rows.len() <= most {
        return rows;
    }
    let stretches = rows.chunks(rows.len().div_ceil(STRETCHES));
    stretches.flat_map(|stretch| stretch.iter().take(most / STRETCHES)).copied().collect()
}

/// A row for each component of `model`, with its values in these `rows` of `x`.
fn courses(model: &Separation, x: Samples<'_>, rows: &[usize]) -> Result<Matrix, Error> {
    const BLOCK: usize = 1024;
    let mut courses = Matrix::zeros(model.components(), rows.len());
    let mut blocks = Vec::from_iter(rows.chunks(BLOCK).map(|rows| (rows, Vec::new())));
    for course in courses.as_mut_slice().chunks_mut(rows.len().max(1)) {
        blocks.iter_mut().zip(course.chunks_mut(BLOCK)).for_each(|((_, out), part)| out.push(part));
    }
    let outcomes = map_items(blocks, 1, |(rows, out)| {
        let part = Matrix::from_fn(rows.len(), x.columns(), |i, j| x.get(rows[i], j));
        let values = model.transform(part.samples())?.transpose();
        out.into_iter().enumerate().for_each(|(u, out)| out.copy_from_slice(values.row(u)));
        Ok(())
    });
    outcomes.into_iter().collect::<Result<(), Error>>().map(|()| courses)
}

/// Gives the `file`, which was fitted to these `rows`, what was found in the recording, with a
/// verdict on each component.
pub(super) fn judge(
    file: &mut ModelFile,
    spec: &Spec,
    recording: &Recording<'_>,
    rows: Range<usize>,
) -> Result<(), Error> {
    let (Some(findings), Some(rate)) = (&recording.findings, recording.rate) else { return Ok(()) };
    let placed = recording.names.iter().zip(&recording.sensors);
    let placed = placed.filter_map(|(name, sensor)| Some((name.clone(), sensor.position?)));
    let findings = Findings { positions: placed.collect(), ..findings.clone() };
    file.findings = Some(findings.clone());

    let (x, montage) = (recording.samples(rows.clone()), file.montage(None));
    let lengths = recording.lengths_among(&Vec::from_iter(rows.clone()));
    let path = file.model().states().map(|model| model.likeliest_path(x, &lengths)).transpose()?;
    let of_state = |(state, model): (usize, &Separation)| -> Result<Vec<Verdict>, Error> {
        let own = rows.clone().filter(|&row| path.as_ref().is_none_or(|path| path[row] == state));
        let most = (MOST_CELLS / model.components()).max((LEAST_SECONDS * rate) as usize);
        let own = excerpt(own.collect(), most);
        let evidence = Evidence {
            courses: &courses(model, x, &own)?,
            lengths: &recording.lengths_among(&own),
            rate,
            low_pass: spec.low_pass,
            mixing: model.mixing(),
            groups: model.groups(),
            names: &recording.names,
            montage: montage.as_ref(),
        };
        Ok(evidence.verdicts())
    };
    let verdicts = file.model().separations().iter().enumerate().map(of_state);
    file.findings = Some(Findings { verdicts: verdicts.collect::<Result<_, _>>()?, ..findings });
    Ok(())
}
