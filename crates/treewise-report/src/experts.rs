//! A tree of experts: its nodes and its coefficients.

use treewise::ModelFile;
use treewise::hme::{Hme, TreeNode};

use crate::diagram::layered;
use crate::html::{Page, colour, figure, only, percent, table};
use crate::plot::text;

const MOST_COEFFICIENTS: usize = 2000;
/// The widest layer that is drawn.
const MOST_ACROSS: usize = 16;

/// The experts among `nodes`. Each expert has the colour of its place in this list.
pub(crate) fn leaves(nodes: &[TreeNode]) -> Vec<usize> {
    (0..nodes.len()).filter(|&at| nodes[at].children.is_empty()).collect()
}

/// Each node's children in the tree under `root`, down to the last layer that fits across the page.
fn visible(nodes: &[TreeNode], root: usize) -> Vec<Vec<usize>> {
    let (mut children, mut layer, mut across) = (vec![Vec::new(); nodes.len()], vec![root], 1);
    while !layer.is_empty() {
        across += layer.iter().map(|&at| nodes[at].children.len().saturating_sub(1)).sum::<usize>();
        if across > MOST_ACROSS && layer != [root] {
            break;
        }
        layer.iter().for_each(|&at| children[at].clone_from(&nodes[at].children));
        layer = layer.iter().flat_map(|&at| nodes[at].children.clone()).collect();
    }
    children
}

fn tree(page: &mut Page, model: &Hme) {
    let nodes = model.nodes();
    let roots = (0..nodes.len()).filter(|&at| nodes[at].parent.is_none());
    let root = roots.max_by(|&a, &b| nodes[a].share.total_cmp(&nodes[b].share)).unwrap_or(0);
    let (children, experts) = (visible(&nodes, root), leaves(&nodes));
    let share = |at: usize| nodes[at].share / nodes[root].share;
    let node = |at: usize, [x, y]: [f64; 2]| {
        let (kind, fill, class) = match experts.binary_search(&at) {
            Ok(k) => ("expert", colour(k), "on"),
            Err(_) => ("gate", "#e6e9ee", ""),
        };
        let name = if model.trees() > 1 { kind.into() } else { format!("{kind} {at}") };
        format!("<rect x={} y={} width=64 height=34 rx=6 fill=\"{fill}\"/>", x - 32.0, y - 17.0)
            + &text([x, y - 7.0], "middle", class, &name)
            + &text([x, y + 7.0], "middle", class, &percent(share(at)))
    };
    let edge =
        |[_, child]: [usize; 2], _| (1.0 + 9.0 * share(child).clamp(0.0, 1.0), String::new());
    let mut words = String::from("Each node has its share of the training rows.");
    if model.trees() > 1 {
        let (trees, weight) = (model.trees(), percent(nodes[root].share));
        words += &format!(
            " The model averages {trees} trees; this is the heaviest, with {weight} of the weight."
        );
    }
    if model.is_stacked() {
        words += " Its nodes read the scores of a stack, and give the distribution around them.";
    }
    if children.iter().flatten().any(|&at| children[at].len() < nodes[at].children.len()) {
        words += " Its lower layers are not drawn.";
    }
    page.section(
        "Tree",
        &words,
        &layered(root, &children, [if experts.len() > 8 { 70.0 } else { 100.0 }, 80.0], edge, node),
    );
}

fn coefficients(page: &mut Page, file: &ModelFile, model: &Hme) {
    let all = if model.is_one_tree() { model.coefficients() } else { Vec::new() };
    if all.is_empty() {
        return page.section(
            "Coefficients",
            "This model has none to read. For those, fit one tree of linear nodes.",
            "",
        );
    }
    let estimates = file.estimates();
    let cells =
        |name| estimates.find(name).ok().and_then(|j| estimates.text(j)).unwrap_or_default();
    let [kinds, outputs, terms] = ["kind", "output", "term"].map(cells);
    let heads = ["node", "output", "term", "estimate", "standard error", "95% interval", "p-value"];
    let width = if model.why_no_errors().is_none() { heads.len() } else { 4 };
    let mut rows = vec![heads[..width].iter().map(ToString::to_string).collect()];
    for (k, coefficient) in all.iter().enumerate().take(MOST_COEFFICIENTS) {
        let is_first = k == 0 || all[k - 1].node != coefficient.node;
        let node =
            if is_first { format!("{} {}", kinds[k], coefficient.node) } else { String::new() };
        let mut row =
            vec![node, outputs[k].clone(), terms[k].clone(), figure(coefficient.estimate)];
        row.extend(coefficient.standard_error.map(figure));
        if let Some([low, high]) = coefficient.interval.map(|ends| ends.map(figure)) {
            row.push(format!("{low} to {high}"));
            row.extend(coefficient.p_value.map(figure));
        }
        rows.push(row);
    }
    let reason = model
        .why_no_errors()
        .map_or(String::new(), |reason| format!(" There are no standard errors: {reason}."));
    let words = format!(
        "In the columns' own units. A gate's are log odds.{reason}{}",
        only(MOST_COEFFICIENTS, all.len(), "coefficients")
    );
    page.section("Coefficients", &words, &table(&rows, 3));
}

pub(crate) fn draw(page: &mut Page, file: &ModelFile, model: &Hme) {
    page.fact("Experts", model.summary().score.experts);
    if model.is_one_tree() {
        page.fact(
            "BIC of the fit",
            format!("{:.1}", model.summary().score.bic()).replace('-', "−"),
        );
    }
    tree(page, model);
    coefficients(page, file, model);
}
