//! Choosing the components to drop: a grid of maps to tick, and the command that follows the ticks.

use treewise::scalp::{Kind, Verdict};

use crate::components::Components;
use crate::html::{GREY, Page, colour, escape, key, only};

/// A command, as the words before, around and after the numbers of the components.
#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub(crate) start: String,
    pub(crate) around: [&'static str; 2],
    pub(crate) end: String,
}

impl Command {
    /// The command line's, on these `inputs`.
    pub(crate) fn clean(inputs: &str, output: &str) -> Self {
        let (start, end) = (format!("treewise clean {inputs}"), format!(" -o {output}"));
        Self { start, around: [" --drop ", ""], end }
    }
}

impl Default for Command {
    fn default() -> Self {
        Self::clean("MODEL DATA", "CLEANED")
    }
}

/// A verdict's kind, in its colour, with its confidence.
pub(crate) fn label(verdict: &Verdict) -> String {
    let ink = match verdict.kind {
        Kind::Eye => colour(0),
        Kind::Heart => colour(1),
        Kind::Brain => colour(2),
        Kind::Muscle => colour(3),
        Kind::Line => colour(4),
        Kind::Channel => colour(5),
        _ => return format!("{}other", key(GREY)),
    };
    let doubt = if verdict.is_sure() { "" } else { "?" };
    format!("{}{}{doubt} {:.2}", key(ink), verdict.kind, verdict.confidence)
}

/// The components that are surely artefacts.
pub(crate) fn proposed(verdicts: &[Verdict]) -> Vec<usize> {
    (0..verdicts.len())
        .filter(|&u| verdicts[u].kind.is_artefact() && verdicts[u].is_sure())
        .collect()
}

pub(crate) fn grid(page: &mut Page, components: &Components<'_>) {
    let (verdicts, model) = (components.file.kinds(), components.model);
    let (proposed, members) = (proposed(verdicts), model.members());
    let card = |u: usize| {
        let (group, tick) =
            (model.groups()[u], if proposed.contains(&u) { " checked" } else { "" });
        let size = Some(members[group].len()).filter(|&size| size > 1);
        format!(
            "\n<div class=card title=\"{}\"><label><input type=checkbox id=drop-{u}{tick}><b>{u}</b> {}</label>\
             <a href=\"#component-{u}\">{}</a><small>group {group}{}</small></div>",
            html_escape::encode_double_quoted_attribute(&verdicts[u].reason),
            label(&verdicts[u]),
            components.weights(u, "#465162", true),
            size.map_or(String::new(), |size| format!(", with {size} members")),
        )
    };
    let words = "Each component's map, with its kind, the confidence in that, and its group. The sure artefacts are ticked. \
                 Tick or untick any, and the command at the end of the page follows. A map leads to its component's details.";
    let cards = String::from_iter((0..components.shown()).map(card));
    let words = format!("{words}{}", only(components.shown(), verdicts.len(), "components"));
    page.fact("Sure artefacts", proposed.len());
    page.section("Maps", &words, &format!("<div class=cards>{cards}</div>"));
}

/// The page has no script, so a rule of style hides each number whose box is not ticked.
pub(crate) fn command(page: &mut Page, command: &Command, verdicts: &[Verdict], shown: usize) {
    let (proposed, [before, after]) = (proposed(verdicts), command.around);
    let numbers = (0..verdicts.len()).filter(|u| *u < shown || proposed.contains(u));
    let numbers = numbers.map(|u| {
        let state = if proposed.contains(&u) { "" } else { " hidden" };
        format!("<span id=word-{u}{state}>{before}{u}{after}</span>")
    });
    let rules = (0..shown).map(|u| match proposed.contains(&u) {
        true => format!("body:has(#drop-{u}:not(:checked)) #word-{u}{{display:none}}"),
        false => format!("body:has(#drop-{u}:checked) #word-{u}{{display:inline}}"),
    });
    let html = format!(
        "<style>{}</style><pre class=command>{}{}{}</pre>",
        String::from_iter(rules),
        escape(&command.start),
        String::from_iter(numbers),
        escape(&command.end)
    );
    page.section("Command", "This drops the components that are ticked among the maps.", &html);
}
