//! Separation of real signals.

use crate::support::{Folder, column};

/// The lag, in samples, at which a signal's energy repeats, if it does.
fn beat_period(signal: &[f64]) -> Option<usize> {
    let energy: Vec<f64> = signal.iter().map(|s| s * s - 1.0).collect();
    let repeat = |lag: usize| energy.iter().zip(&energy[lag..]).map(|(a, b)| a * b).sum::<f64>();
    let lag = (100..215).max_by(|&a, &b| repeat(a).total_cmp(&repeat(b)))?;
    (repeat(lag) > 0.2 * repeat(0)).then_some(lag)
}

#[test]
#[ignore = "needs the public data"]
fn the_mother_and_the_foetus_fall_into_different_groups() {
    let folder = Folder::new();
    let summary =
        folder.summary("separate $signals/foetal_ecg.dat --ignore 1 --groups 4 -o @m.json");
    let components = folder.output("transform @m.json $signals/foetal_ecg.dat");
    let groups_beating_at = |period: usize| {
        let beats = |u: &usize| {
            let found = beat_period(&column(&components, &format!("component_{u}")));
            found.is_some_and(|found| found.abs_diff(period) <= 4)
        };
        (0..8).filter(beats).map(|u| &summary["groups"][u]).collect::<Vec<_>>()
    };
    let (foetus, mother) = (groups_beating_at(112), groups_beating_at(186));
    assert!(foetus.len() >= 2 && mother.len() >= 3);
    assert!(foetus.iter().all(|group| *group == foetus[0] && !mother.contains(group)));
}
