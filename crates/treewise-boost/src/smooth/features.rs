//! The standardised columns that the smooth learners see.

use std::ops::RangeInclusive;

use treewise_core::Samples;
use treewise_core::internal::SortByNumber;
use treewise_linalg::internal::map_indices;

use crate::loss::padded;

/// The linear model's cost is the cube of this.
const MOST_FEATURES: usize = 256;
/// The most indicators of one column, and the least rows that one needs.
const MOST_LEVELS: usize = 32;
const LEAST_ROWS: usize = 5;
/// A column this skewed also enters as a logarithm.
const SKEWED: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
enum Form {
    /// The number, held within these limits.
    Number(f64, f64),
    /// The logarithm of its distance from an origin, with that distance held within these limits.
    Logarithm(f64, f64, f64),
    IsGap,
    IsLevel(u32),
}

/// A function of one column. It is zero at its mean, and for a gap that it cannot use.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Feature {
    column: usize,
    form: Form,
    centre: f64,
    scale: f64,
}

impl Form {
    fn of(self, value: f64) -> f64 {
        match self {
            Self::IsGap => value.is_nan().into(),
            _ if value.is_nan() => value,
            Self::Number(least, most) => value.max(least).min(most),
            Self::Logarithm(origin, least, most) => (value - origin).max(least).min(most).ln(),
            Self::IsLevel(level) => (value == f64::from(level)).into(),
        }
    }
}

/// The mean, the deviation and the skewness of the `values` that are known.
pub(crate) fn moments(values: impl Iterator<Item = f64> + Clone) -> [f64; 3] {
    let known = values.filter(|value| !value.is_nan());
    let (first, count) = (known.clone().next().unwrap_or(0.0), known.clone().count().max(1) as f64);
    let mean = first + known.clone().map(|value| value - first).sum::<f64>() / count;
    let deviation = (known.clone().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    [mean, deviation, known.map(|value| ((value - mean) / deviation).powi(3)).sum::<f64>() / count]
}

fn forms_of_numbers(values: &[f64], limits: &RangeInclusive<f64>) -> Vec<Form> {
    let tame = Form::Number(*limits.start(), *limits.end());
    let known = || values.iter().map(|&value| tame.of(value)).filter(|value| !value.is_nan());
    let (least, most) = known().fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
    let ([mean, _, skewness], span) = (moments(known()), most - least);
    let mut forms = Vec::new();
    if span > 0.0 {
        // A line is trusted for as far again as the rows reach.
        forms.push(Form::Number(tame.of(least - span), tame.of(most + span)));
        // The origin moves with the column, so that a shift changes no fit.
        let margin = 0.25 * (mean - least);
        let is_skewed = skewness > SKEWED && known().any(|value| least < value && value < most);
        forms.extend(is_skewed.then_some(Form::Logarithm(
            least - margin,
            margin / 2.0,
            2.0 * span,
        )));
    }
    forms.extend((values.len() - known().count() >= LEAST_ROWS).then_some(Form::IsGap));
    forms
}

fn forms_of_levels(codes: &[f64], levels: usize) -> Vec<Form> {
    let mut counts = vec![0; levels + 1];
    codes.iter().for_each(|&code| counts[code.min(levels as f64) as usize] += 1);
    let mut common: Vec<usize> = (0..levels).filter(|&k| counts[k] >= LEAST_ROWS).collect();
    common.sort_falling(|&level| counts[level] as f64);
    common.truncate(if levels == 2 { 1 } else { MOST_LEVELS });
    let gap = (counts[levels] >= LEAST_ROWS).then_some(Form::IsGap);
    common.into_iter().map(|level| Form::IsLevel(level as u32)).chain(gap).collect()
}

impl Feature {
    /// Features of the columns in `order`, for as long as there is room. Only some `rows` count.
    pub(crate) fn choose(
        x: Samples<'_>,
        rows: &[usize],
        inputs: &[crate::Input],
        order: &[usize],
    ) -> Vec<Self> {
        let of_column = |place: usize| {
            let (column, input) = (order[place], &inputs[order[place]]);
            let values: Vec<f64> = rows.iter().map(|&row| x.get(row, column)).collect();
            let forms = match input.levels {
                0 => forms_of_numbers(&values, &input.limits),
                levels => forms_of_levels(&values, levels),
            };
            let measured = forms.into_iter().filter_map(|form| {
                let [centre, deviation, _] = moments(values.iter().map(|&value| form.of(value)));
                // Indicators keep their size, so that a rare one is shrunk as its rows deserve.
                let is_indicator = matches!(form, Form::IsGap | Form::IsLevel(_));
                let scale = if is_indicator { 0.5 } else { deviation };
                deviation.is_normal().then_some(Self { column, form, centre, scale })
            });
            measured.collect::<Vec<_>>()
        };
        let all = map_indices(order.len().min(2 * MOST_FEATURES), 1, of_column);
        all.into_iter().flatten().take(MOST_FEATURES).collect()
    }

    pub(crate) fn is_sound(&self, columns: usize) -> bool {
        self.column < columns && self.scale > 0.0
    }

    /// Its padded values in so many `rows` of a table, whose cells `value` gives.
    pub(crate) fn values(&self, rows: usize, value: impl Fn(usize, usize) -> f64) -> Vec<f32> {
        let standardised = |row| (self.form.of(value(row, self.column)) - self.centre) / self.scale;
        let known = |z: f64| if z.is_nan() { 0.0 } else { z.clamp(-1e4, 1e4) as f32 };
        padded((0..rows).map(standardised).map(known), rows)
    }
}
