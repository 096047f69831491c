//! The page, its tables and its words.

use std::fmt::Display;

pub(crate) use html_escape::encode_text as escape;

/// Colours that stay apart for colour-blind readers, and carry white text.
const COLOURS: [&str; 10] = [
    "#0072b2", "#d55e00", "#009e73", "#b8569a", "#b58300", "#5b4bb5", "#3a9fd6", "#882255",
    "#6b7d1e", "#8c564b",
];
pub(crate) const INK: &str = "#1c2430";
pub(crate) const GREY: &str = "#8791a0";

pub(crate) fn colour(k: usize) -> &'static str {
    COLOURS[k % COLOURS.len()]
}

/// A number to four significant digits.
pub(crate) fn figure(value: f64) -> String {
    let text = match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e7 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    };
    text.replace('-', "−")
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// `name`, cut to so many characters.
pub(crate) fn short(name: &str, most: usize) -> String {
    match name.chars().count() > most {
        true => name.chars().take(most - 1).chain(['…']).collect(),
        false => name.into(),
    }
}

/// A table with its head in the first row. The first `words` columns are aligned left.
pub(crate) fn table(rows: &[Vec<String>], words: usize) -> String {
    let mut html = String::from("<div class=scroll><table>");
    for (i, row) in rows.iter().enumerate() {
        html += "<tr>";
        for (j, cell) in row.iter().enumerate() {
            let (tag, class) =
                (if i == 0 { "th" } else { "td" }, if j < words { " class=word" } else { "" });
            html += &format!("<{tag}{class}>{}</{tag}>", escape(cell));
        }
    }
    html + "</table></div>"
}

pub(crate) fn captioned(caption: &str, html: &str) -> String {
    format!("<figure><figcaption>{}</figcaption>{html}</figure>", escape(caption))
}

/// Some figures side by side, on as many lines as they need.
pub(crate) fn row(figures: impl IntoIterator<Item = String>) -> String {
    format!("<div class=row>{}</div>", figures.into_iter().collect::<String>())
}

pub(crate) fn key(colour: &str) -> String {
    format!("<i class=key style=\"background:{colour}\"></i>")
}

pub(crate) fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let entry =
        |(colour, name): (&str, String)| format!("<span>{}{}</span> ", key(colour), escape(&name));
    format!("<div class=legend>{}</div>", entries.into_iter().map(entry).collect::<String>())
}

/// A remark on how many of some `things` are drawn, if not all are.
pub(crate) fn only(shown: usize, all: usize, things: &str) -> String {
    if shown < all {
        format!(" Only {shown} of the {all} {things} are shown.")
    } else {
        String::new()
    }
}

#[derive(Default)]
pub(crate) struct Page {
    /// Notes on the rows that are drawn.
    pub(crate) notes: Vec<String>,
    /// The state of a separation that the next sections are about.
    pub(crate) state: Option<usize>,
    facts: String,
    links: String,
    body: String,
}

impl Page {
    pub(crate) fn fact(&mut self, name: &str, value: impl Display) {
        self.facts += &format!("<div><dt>{name}</dt><dd>{}</dd></div>", escape(&value.to_string()));
    }

    /// The `name` of a place in the page, made unique among the states.
    pub(crate) fn anchor(&self, name: &str) -> String {
        self.state.map_or(name.into(), |state| format!("state-{state}-{name}"))
    }

    /// Adds `html` under a heading and some words on how to read the figure.
    pub(crate) fn section(&mut self, heading: &'static str, words: &str, html: &str) {
        let id = self.anchor(&heading.to_lowercase().replace(' ', "-"));
        let heading =
            self.state.map_or(heading.into(), |state| format!("{heading} in state {state}"));
        self.links += &format!("<a href=\"#{id}\">{heading}</a> ");
        self.body += &format!("\n<h2 id=\"{id}\">{heading}</h2><p>{}</p>{html}", escape(words));
    }

    pub(crate) fn finish(self, title: &str, description: &str, warnings: &[String]) -> String {
        let Self { notes, facts, links, body, .. } = self;
        // A warning of the fit may have gained the option that answers it.
        let is_new = |note: &&String| !warnings.iter().any(|seen| seen.starts_with(*note));
        let item = |source, note: &String| format!("<li><b>{source}:</b> {}", escape(note));
        let items = warnings
            .iter()
            .map(|warning| item("The fit", warning))
            .chain(notes.iter().filter(is_new).map(|note| item("These rows", note)));
        let warnings = match items.collect::<String>() {
            items if items.is_empty() => "<p>No warnings.</p>".into(),
            items => format!("<ul class=warnings aria-label=Warnings>{items}</ul>"),
        };
        let (title, description, style) =
            (escape(title), escape(description), include_str!("style.css"));
        format!(
            "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\
             <meta name=viewport content=\"width=device-width\">\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>{title}</title><style>{style}</style>\n\
             <h1>{title}</h1><p>{description}</p><dl>{facts}</dl>{warnings}<nav>{links}</nav>{body}\n</html>\n"
        )
    }
}
