//! The inputs that matter, and the families that were compared.

use std::fmt::{self, Write};

use super::format::{figure, print_table, words};
use crate::explain::Importance;
use crate::model::FamilyScore;

const MOST_INPUTS: usize = 10;

pub(super) fn describe_importances(all: &[Importance], out: &mut dyn Write) -> fmt::Result {
    let count = all.iter().take_while(|input| input.matters()).count();
    if count == 0 {
        return all.first().map_or(Ok(()), |_| writeln!(out, "\nNo input matters much."));
    }
    let mut rows = vec![words(["input that matters", "importance"])];
    let line = |each: &Importance| vec![each.input.clone(), figure(each.importance)];
    rows.extend(all[..count.min(MOST_INPUTS)].iter().map(line));
    rows.extend((count > MOST_INPUTS).then(|| vec![format!("and {} more", count - MOST_INPUTS)]));
    print_table(&rows, 1, out)
}

pub(super) fn describe_families(all: &[FamilyScore], out: &mut dyn Write) -> fmt::Result {
    let mut rows = vec![words(["target", "family", "held-out log density"])];
    for scores in all.chunk_by(|a, b| a.target == b.target) {
        rows.extend(scores.iter().enumerate().map(|(place, score)| {
            let inflated = if score.zero_inflated { "zero-inflated " } else { "" };
            let unscored = if scores.len() == 1 { "not needed" } else { "no fit" };
            let row = [
                score.target.clone(),
                format!("{inflated}{}", score.family.name()),
                score.held_out_log_density.map_or(unscored.into(), figure),
            ];
            row.into_iter().chain((place == 0).then(|| "chosen".into())).collect()
        }));
    }
    if all.is_empty() { Ok(()) } else { print_table(&rows, 2, out) }
}
