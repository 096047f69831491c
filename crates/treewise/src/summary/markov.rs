//! What a Markov tree adds to a tree's summary.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_hme::MarkovTree;

use super::format::{print_table, rows_of};

/// Wider tables are left to the JSON.
const MOST_CHILDREN: usize = 10;

pub(super) fn to_json(model: &MarkovTree) -> Value {
    let transitions = model.transitions();
    json!({
        "start_probabilities": model.start_probabilities(),
        "transitions": transitions.iter().map(rows_of).collect::<Vec<_>>(),
    })
}

pub(super) fn describe(model: &MarkovTree, out: &mut dyn Write) -> fmt::Result {
    let (starts, nodes) = (model.start_probabilities(), model.tree().nodes());
    let chance = |chance: &f64| format!("{chance:.4}");
    if nodes.len() > 1 {
        let place = if model.tree().inputs() > 0 { ", at the mean inputs" } else { "" };
        writeln!(out, "\nThe probability of each gate's next choice{place}:")?;
    }
    for (gate, (node, table)) in nodes.iter().zip(model.transitions()).enumerate() {
        if !(1..=MOST_CHILDREN).contains(&node.children.len()) {
            continue;
        }
        let row = |head: String, cells: Vec<String>| [vec![head], cells].concat();
        let mut rows = vec![
            row(format!("gate {gate}"), node.children.iter().map(|c| format!("to {c}")).collect()),
            row("at the start".into(), node.children.iter().map(|&c| chance(&starts[c])).collect()),
        ];
        let after = node.children.iter().zip(rows_of(&table));
        rows.extend(
            after.map(|(c, chances)| {
                row(format!("after {c}"), chances.iter().map(chance).collect())
            }),
        );
        print_table(&rows, 1, out)?;
    }
    Ok(())
}
