//! What ties a separation's components: the forest, the dependence, and each edge's scatter.

use treewise::Matrix;
use treewise::tca::Separation;
use treewise_linalg::internal::SortByNumber;

use crate::diagram::layered;
use crate::html::{GREY, Page, captioned, colour, only, row};
use crate::plot::{Plot, filled, rectangle, span, stroked, svg, text};
use crate::subsample::subsample;

const MOST_EDGES: usize = 128;
const MOST_DOTS: usize = 1200;
const SHADES: usize = 12;

/// Each component's colour: the colour of its group, or grey for a group of one.
pub(crate) fn colours(model: &Separation) -> Vec<&'static str> {
    let mut colours = vec![GREY; model.components()];
    for (k, members) in model.members().iter().filter(|members| members.len() > 1).enumerate() {
        members.iter().for_each(|&u| colours[u] = colour(k));
    }
    colours
}

/// The root that makes each tree shallowest: the last node left as leaves are stripped.
fn centres(model: &Separation) -> Vec<usize> {
    let (forest, trees) = (model.forest(), model.forest().groups());
    let mut degrees: Vec<usize> = (0..trees.len()).map(|u| forest.neighbours(u).count()).collect();
    let mut stripped: Vec<usize> = (0..trees.len()).filter(|&u| degrees[u] <= 1).rev().collect();
    let mut centres = vec![0; trees.iter().max().map_or(0, |last| last + 1)];
    for k in 0..trees.len() {
        centres[trees[stripped[k]]] = stripped[k];
        for v in forest.neighbours(stripped[k]) {
            degrees[v] -= 1;
            stripped.extend((degrees[v] == 1).then_some(v));
        }
    }
    centres
}

pub(crate) fn draw(page: &mut Page, model: &Separation) {
    let (mut roots, colours, mut children) =
        (centres(model), colours(model), vec![Vec::new(); model.components()]);
    let rooted = model.forest().rooted(&roots).expect("the centres are nodes");
    for (u, parent) in rooted.parents().iter().enumerate() {
        parent.inspect(|&parent| children[parent].push(u));
    }
    let strongest = model.edge_strengths().into_iter().fold(1e-9, f64::max);
    let edge = |[u, v]: [usize; 2], at: [f64; 2]| {
        let ground = filled(&rectangle([at[0] - 14.0, at[1] - 6.0], [28.0, 12.0]), "#fff");
        let strength = model.dependence()[(u, v)];
        (
            1.0 + 6.0 * strength.max(0.0) / strongest,
            ground + &text(at, "middle", "", &format!("{strength:.2}")),
        )
    };
    let anchor = page.anchor("component");
    let node = |u: usize, [x, y]: [f64; 2]| {
        let label = text([x, y], "middle", "on", &u.to_string());
        format!(
            "<a href=\"#{anchor}-{u}\"><circle cx={x} cy={y} r=13 fill=\"{}\"/>{label}</a>",
            colours[u]
        )
    };
    let lone: Vec<usize> = roots.extract_if(.., |root| children[*root].is_empty()).collect();
    let trees = row(roots.iter().map(|&root| {
        layered(
            root,
            &children,
            [if model.components() > 24 { 40.0 } else { 60.0 }, 72.0],
            edge,
            node,
        )
    }));
    let lone: String = lone.iter().map(|&u| svg([28.0; 2], &node(u, [14.0; 2]))).collect();
    let lone = if lone.is_empty() {
        lone
    } else {
        format!("<h3>Without an edge</h3><div class=row style=gap:4px>{lone}</div>")
    };
    let words = "Each circle is a component, in the colour of its group, or grey if it is alone. Each edge carries the mutual information of its ends, in nats.";
    page.section("Forest", words, &(trees + &lone));
}

fn shade(level: usize) -> String {
    let share = level as f64 / SHADES as f64;
    format!("hsl(208,75%,{:.0}%)", 100.0 - 78.0 * share)
}

pub(crate) fn dependence(page: &mut Page, model: &Separation) {
    let (members, size) = (model.members(), model.components());
    let (order, cell, margin) = (members.concat(), (900 / size).clamp(2, 36) as f64, 28.0);
    let most = model.dependence().as_slice().iter().copied().fold(0.05, f64::max);
    let (mut levels, mut marks) = (vec![String::new(); SHADES + 1], String::new());
    let place = |k: usize| margin + k as f64 * cell;
    for (i, &u) in order.iter().enumerate() {
        for (j, &v) in order.iter().enumerate() {
            let level = (model.dependence()[(u, v)] / most * SHADES as f64).round() as usize;
            levels[level.min(SHADES)] += &rectangle([place(j), place(i)], [cell; 2]);
        }
        if i % (14.0 / cell).ceil() as usize == 0 {
            let (middle, name) = (place(i) + cell / 2.0, u.to_string());
            marks += &text([margin - 4.0, middle], "end", "", &name);
            marks += &match cell < 20.0 {
                true => format!(
                    "<g transform=rotate(-90)>{}</g>",
                    text([4.0 - margin, middle], "start", "", &name)
                ),
                false => text([middle, margin - 9.0], "middle", "", &name),
            };
        }
    }
    let (mut first, end) = (0, place(size));
    for group in &members {
        marks +=
            &stroked(&rectangle([place(first); 2], [group.len() as f64 * cell; 2]), "#d55e00", 1.2);
        first += group.len();
    }
    for (level, steps) in levels.iter_mut().enumerate() {
        let top = margin + 10.0 * (SHADES - level) as f64;
        *steps += &rectangle([end + 16.0, top], [14.0, 10.0]);
        if level % 4 == 0 {
            let value = most * level as f64 / SHADES as f64;
            marks += &text([end + 34.0, top + 5.0], "start", "", &format!("{value:.2}"));
        }
    }
    let cells: String = (1..=SHADES).map(|level| filled(&levels[level], &shade(level))).collect();
    let frame = stroked(&rectangle([margin; 2], [end - margin; 2]), "#c5cbd4", 1.0);
    let words = "The mutual information of every two components, in nats. Groups are boxed.";
    page.section(
        "Dependence",
        words,
        &svg([end + 70.0, end.max(160.0) + 4.0], &(cells + &frame + &marks)),
    );
}

/// `values` has a row for each sample, and a column for each component.
pub(crate) fn edges(page: &mut Page, model: &Separation, values: &Matrix) {
    let mut edges: Vec<_> =
        model.forest().edges().iter().zip(model.edge_strengths()).enumerate().collect();
    if edges.is_empty() {
        return;
    }
    edges.sort_falling(|edge| edge.1.1);
    let (rows, colours) = (subsample(values.rows(), MOST_DOTS), colours(model));
    let plots = edges.iter().take(MOST_EDGES).map(|&(at, (&(u, v), strength))| {
        let ranges =
            [u, v].map(|component| span(rows.clone().map(|i| values[(i, component)]), 0.002));
        let labels = [u, v].map(|component| format!("component {component}"));
        let plot = Plot::new([205.0, 195.0], ranges, [Some(&labels[0]), Some(&labels[1])]);
        let plot =
            plot.dots(rows.clone().map(|i| [values[(i, u)], values[(i, v)]]), colours[u], 1.8);
        let stable = model
            .stability()
            .map_or(String::new(), |stability| format!(", stability {:.2}", stability.edges[at]));
        captioned(&format!("{strength:.2} nats{stable}"), &plot.finish())
    });
    let words = format!(
        "The ends of each edge against each other, the strongest first.{}{}",
        only(MOST_DOTS, values.rows(), "rows"),
        only(MOST_EDGES, edges.len(), "edges")
    );
    page.section("Edges", &words, &row(plots));
}
