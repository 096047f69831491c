//! The inputs that matter.

use std::fmt::{self, Write};

use super::format::{figure, print_table, words};
use crate::explain::Importance;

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
