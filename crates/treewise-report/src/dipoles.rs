//! A dipole in the head, from above and from the right.

use treewise::scalp::Dipole;

use crate::html::{GREY, percent};
use crate::plot::{stroked, svg, text};

const RADIUS: f64 = 28.0;
/// The length of the line that shows the orientation, in radii.
const ARROW: f64 = 0.5;

pub(crate) fn draw(dipole: &Dipole, colour: &str) -> String {
    let view = |axes: [usize; 2], [x, y]: [f64; 2], nose: String| {
        let [right, up] = axes.map(|axis| RADIUS * dipole.position[axis]);
        let [across, along] = axes.map(|axis| RADIUS * ARROW * dipole.orientation[axis]);
        let (left, top) = (x + right, y - up);
        format!(
            "<circle cx={x} cy={y} r={RADIUS} fill=none stroke=\"{GREY}\"/>{}{}<circle cx={left:.1} cy={top:.1} r=3.5 fill=\"{colour}\"/>",
            stroked(&nose, GREY, 1.0),
            stroked(&format!("M{left:.1} {top:.1}l{across:.1} {:.1}", -along), colour, 1.6),
        )
    };
    let body = view([0, 1], [50.0, 38.0], "M46 10l4 -5l4 5".into())
        + &view([1, 2], [50.0, 102.0], "M78 100l5 8l-6 2".into())
        + &text(
            [50.0, 143.0],
            "middle",
            "",
            &format!("explains {}", percent(1.0 - dipole.residual_variance)),
        );
    svg([100.0, 154.0], &body)
}
