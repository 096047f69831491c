//! A rooted tree, drawn in layers.

use crate::plot::{Point, stroked, svg};

/// Draws the tree under `root`. Each leaf gets one `cell`'s width, and each layer one `cell`'s height.
/// `edge` and `node` draw at the places that they are given.
pub(crate) fn layered(
    root: usize,
    children: &[Vec<usize>],
    cell: [f64; 2],
    edge: impl Fn([usize; 2], Point) -> (f64, String),
    node: impl Fn(usize, Point) -> String,
) -> String {
    let (mut order, mut pending) = (Vec::new(), vec![(root, 0.0)]);
    let (mut places, mut size) = (vec![[0.0; 2]; children.len()], [0.0, 0.0]);
    while let Some((at, depth)) = pending.pop() {
        places[at] = [size[0] + cell[0] / 2.0, 20.0 + depth * cell[1]];
        size = [
            size[0] + f64::from(children[at].is_empty()) * cell[0],
            f64::max(size[1], places[at][1] + 20.0),
        ];
        pending.extend(children[at].iter().rev().map(|&child| (child, depth + 1.0)));
        order.push(at);
    }
    let (mut lines, mut labels) = (String::new(), String::new());
    for &at in order.iter().rev() {
        if let [first, .., last] | [first @ last] = children[at][..] {
            places[at][0] = places[first][0].midpoint(places[last][0]);
        }
        for &child in &children[at] {
            let ([x, y], [to_x, to_y]) = (places[at], places[child]);
            let (width, label) = edge([at, child], [to_x, to_y - 0.4 * cell[1]]);
            let bend = y + 0.3 * cell[1];
            lines += &stroked(
                &format!("M{x} {y}C{x} {bend} {to_x} {y} {to_x} {}V{to_y}", y + 0.6 * cell[1]),
                "#aab2be",
                width,
            );
            labels += &label;
        }
    }
    svg(
        size,
        &(lines + &labels + &order.iter().map(|&at| node(at, places[at])).collect::<String>()),
    )
}
