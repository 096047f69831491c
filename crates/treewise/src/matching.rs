//! Pairing the components of several models.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{dot, normalise};
use treewise_prepare::internal::unit_factor;
use treewise_prepare::{Column, Table};
use treewise_scalp::internal::electrode;
use treewise_tca::Separation;
use treewise_tca::internal::matches;

use crate::error::Error;
use crate::model::ModelFile;

/// With fewer shared columns than this, every map is like some other.
const LEAST_SHARED: usize = 3;

fn separation(file: &ModelFile) -> Result<&Separation, Error> {
    let cure = "only plain separations have components to match; fit each without states or delays";
    file.model().separation().ok_or(Error::Unsupported(cure))
}

/// Each column that has weights in both models: its number in the `first`, and in the `other`.
fn shared_columns(first: &ModelFile, other: &ModelFile) -> Vec<[usize; 2]> {
    let is_alike = |a: &str, b: &str| electrode(a).eq_ignore_ascii_case(electrode(b));
    let partner = |(j, name): (usize, &String)| {
        let exact = other.columns().iter().position(|theirs| theirs == name);
        let k =
            exact.or_else(|| other.columns().iter().position(|theirs| is_alike(name, theirs)))?;
        (first.is_weighted(j) && other.is_weighted(k)).then_some([j, k])
    };
    first.columns().iter().enumerate().filter_map(partner).collect()
}

/// A row of unit length for each component: its weights in some `columns`, each times its factor.
fn maps(model: &Separation, columns: &[(usize, f64)], is_centred: bool) -> Matrix {
    let weight = |u, k: usize| model.mixing()[(columns[k].0, u)] * columns[k].1;
    let mut maps = Matrix::from_fn(model.components(), columns.len(), weight);
    for map in maps.as_mut_slice().chunks_exact_mut(columns.len()) {
        let mean = if is_centred { map.iter().sum::<f64>() / map.len() as f64 } else { 0.0 };
        map.iter_mut().for_each(|weight| *weight -= mean);
        normalise(map);
    }
    maps
}

/// For each component of the `first` model, any partner in the `other`, and their correlation.
fn partners(first: &ModelFile, other: &ModelFile) -> Result<Vec<Option<(usize, f64)>>, Error> {
    let (models, shared) = ([separation(first)?, separation(other)?], shared_columns(first, other));
    if shared.len() < LEAST_SHARED {
        return Err(Error::Unsupported(
            "the models share fewer than three columns by name; fit them to the same channels",
        ));
    }
    // Electrodes share a unit, and a reference only adds a constant. Other columns are standardised.
    let is_scalp = first.montage(None).is_some();
    let factor = |side: usize, j: usize| {
        let (file, weights) = ([first, other][side], models[side].mixing().row(j));
        match is_scalp {
            true => file
                .unit(&file.columns()[j])
                .and_then(|unit| unit_factor(unit, "uV"))
                .unwrap_or(1.0),
            false => dot(weights, weights).sqrt().recip(),
        }
    };
    let [ours, theirs] = [0, 1].map(|side| {
        let columns =
            Vec::from_iter(shared.iter().map(|pair| (pair[side], factor(side, pair[side]))));
        maps(models[side], &columns, is_scalp)
    });
    let signed = |(u, found): (usize, Option<(usize, f64)>)| {
        found.map(|(v, likeness)| (v, likeness.copysign(dot(ours.row(u), theirs.row(v)))))
    };
    Ok(matches(&ours, &theirs).into_iter().enumerate().map(signed).collect())
}

/// Pairs each component of the `first` separation with one in each of the `others`, by their maps
/// over the columns that the two share. The most alike are paired first, and none twice.
///
/// The table has a row for each `component` of the first, with its `kind`. For the others, counted
/// from 1, `match_1` is the partner, `correlation_1` that of the two maps, and `kind_1` its kind. A
/// negative correlation means that the partner has the other sign.
pub fn match_components(first: &ModelFile, others: &[&ModelFile]) -> Result<Table, Error> {
    let count = separation(first)?.components();
    let kind = |file: &ModelFile, u: Option<usize>| Some(file.kinds().get(u?)?.kind.name().into());
    let mut columns = vec![
        ("component".into(), Column::Text((0..count).map(|u| u.to_string()).collect())),
        ("kind".into(), Column::Categories((0..count).map(|u| kind(first, Some(u))).collect())),
    ];
    for (other, number) in others.iter().zip(1..) {
        let found = partners(first, other)?;
        let numbers = || found.iter().map(|partner| partner.map(|(v, _)| v));
        let correlations = found.iter().map(|partner| partner.map_or(f64::NAN, |pair| pair.1));
        let cells = [
            ("match", Column::Categories(numbers().map(|v| Some(v?.to_string())).collect())),
            ("correlation", Column::Numbers(correlations.collect())),
            ("kind", Column::Categories(numbers().map(|v| kind(other, v)).collect())),
        ];
        columns.extend(cells.map(|(name, cells)| (format!("{name}_{number}"), cells)));
    }
    Ok(Table::from_columns(columns)?)
}
