//! The rules that give each component its kind.
//!
//! A rule has a few conditions, each a soft threshold, and scores as its weakest condition does.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{SortByNumber, dot, map_indices};

use crate::dipole::Head;
use crate::heartbeat::Beats;
use crate::montage::{Montage, Vector};
use crate::names::electrode;
use crate::spectrum::{Spectrum, Welch};
use crate::statistics::{median, ramp, share};
use crate::{Dipole, Kind, Verdict};

/// The right eye, as seen from the centre of the head, and the cosine of the angle that counts as near.
const EYE: Vector = [0.324, 0.803, -0.5];
const NEAR_EYE: f64 = 0.67;
/// The fewest columns among which one that stands alone is remarkable.
const LEAST_COLUMNS: usize = 8;
/// The score under which no kind is named.
const LEAST_SCORE: f64 = 0.5;

/// The components of a recording, and all that is known of it.
pub struct Evidence<'a> {
    /// A row for each component, with its time course.
    pub courses: &'a Matrix,
    /// The lengths of the unbroken segments of those courses.
    pub lengths: &'a [usize],
    /// The samples a second.
    pub rate: f64,
    /// The cutoff of any low-pass filter that the courses went through.
    pub low_pass: Option<f64>,
    /// A row for each column, and a column for each component.
    pub mixing: &'a Matrix,
    /// The group of each component.
    pub groups: &'a [usize],
    /// The names of the columns.
    pub names: &'a [String],
    /// The places of the electrodes.
    pub montage: Option<&'a Montage>,
}

/// What a component's weights say of it.
struct Map {
    /// The column with the largest weight, and its share of the squared weights.
    peak: usize,
    focus: f64,
    /// The share of the squared weights that lies near the eyes.
    near_eyes: f64,
    dipole: Option<Dipole>,
}

/// All that the rules ask of a component.
struct Features {
    spectrum: Spectrum,
    map: Map,
    /// The share of the variance that repeats with a heartbeat, and that heart's beats a minute.
    locked: (f64, f64),
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn weakest<const N: usize>(conditions: [f64; N]) -> f64 {
    conditions.into_iter().fold(1.0, f64::min)
}

impl Features {
    /// The score of each kind with its reason. A `group_heart` is the best score for a heart in the
    /// component's group.
    fn scores(&self, peak: &str, group_heart: f64) -> [(Kind, f64, String); 6] {
        let Self { spectrum, map, locked: (locked, beats) } = self;
        let ((hum, mains), (rhythm, frequency)) = (spectrum.hum(), spectrum.rhythm());
        let (slow, fast) = (spectrum.share_between(0.0, 5.0), spectrum.share_between(20.0, 45.0));
        let rise = spectrum.rise();
        let residual = map.dipole.map_or(1.0, |dipole| dipole.residual_variance);
        let radius = map.dipole.map_or(0.0, |at| dot(&at.position, &at.position).sqrt());
        let no_rhythm = ramp(rhythm, 6.0, 3.0);

        let eye = weakest([
            ramp(map.near_eyes, 0.25, 0.45),
            ramp(slow, 0.4, 0.65),
            ramp(residual, 0.4, 0.15),
            ramp(radius, 0.4, 0.6),
            // A peak in the little that is not slow holds next to no power.
            no_rhythm.max(ramp(slow, 0.85, 0.95)),
        ]);
        let heart = self.heart().max(group_heart.min(ramp(*locked, 0.05, 0.2)));
        let muscle = weakest([
            ramp(rise.unwrap_or(f64::MIN), -5.0, 0.0),
            ramp(radius, 0.55, 0.75),
            ramp(map.focus, 0.05, 0.15),
            ramp(rhythm, 9.0, 6.0),
        ]);
        let channel = weakest([ramp(map.focus, 0.6, 0.9), no_rhythm]);
        let brain = weakest([
            ramp(residual, 0.4, 0.1),
            ramp(map.near_eyes, 0.6, 0.35),
            ramp(rhythm, 1.0, 4.0).max(0.6 * ramp(radius, 0.85, 0.75)),
            ramp(rise.unwrap_or(f64::MIN), -1.0, -5.0),
        ]);
        let rhythm_words = match rhythm > 2.0 {
            true => format!("a rhythm stands out at {frequency:.0} Hz"),
            false => "its power falls with frequency".into(),
        };
        let [hum_share, near_eyes, slow, fast, locked, focus, explained] =
            [hum, map.near_eyes, slow, fast, *locked, map.focus, 1.0 - residual].map(percent);
        [
            (
                Kind::Line,
                ramp(hum, 0.2, 0.6),
                format!("{hum_share} of its power is hum at {mains} Hz"),
            ),
            (
                Kind::Heart,
                heart,
                format!("{locked} of it repeats with a sharp beat, {beats:.0} times a minute"),
            ),
            (
                Kind::Eye,
                eye,
                format!(
                    "{near_eyes} of its map is by the eyes, and {slow} of its power under 5 Hz"
                ),
            ),
            (
                Kind::Muscle,
                muscle,
                format!("its source is shallow, near {peak}, and {fast} of its power over 20 Hz"),
            ),
            (
                Kind::Channel,
                channel,
                format!("{focus} of its map is on {peak} alone, and it has no rhythm"),
            ),
            (
                Kind::Brain,
                brain,
                format!("one dipole explains {explained} of its map, and {rhythm_words}"),
            ),
        ]
    }

    /// What does not repeat with the beat would go too, so a half that does is not enough.
    fn heart(&self) -> f64 {
        ramp(self.locked.0, 0.15, 0.75)
    }

    fn verdict(&self, peak: &str, group_heart: f64) -> Verdict {
        let scores = self.scores(peak, group_heart);
        let dipole = self.map.dipole;
        // The scores run from the most specific evidence to the least, so the first sure one wins.
        let verdicts =
            scores.map(|(kind, confidence, reason)| Verdict { kind, confidence, reason, dipole });
        let best = verdicts.iter().rev().max_by(|a, b| a.confidence.total_cmp(&b.confidence));
        let best = best.expect("there are kinds");
        match verdicts.iter().find(|verdict| verdict.is_sure()) {
            Some(sure) => sure.clone(),
            None if best.confidence >= LEAST_SCORE => best.clone(),
            None => {
                let reason = match dipole {
                    Some(dipole) => format!(
                        "no rule fits, and one dipole explains {} of its map",
                        percent(1.0 - dipole.residual_variance)
                    ),
                    None => {
                        "no rule fits; eye, muscle and brain need the electrodes' places".into()
                    }
                };
                Verdict { kind: Kind::Other, confidence: 1.0 - best.confidence, reason, dipole }
            }
        }
    }
}

impl Evidence<'_> {
    fn map(&self, u: usize, head: Option<&Head<'_>>) -> Map {
        let size = |j: usize| dot(self.mixing.row(j), self.mixing.row(j)).sqrt();
        // Electrodes share a unit. Other columns may not, so their own sizes stand for one.
        let (columns, weights): (Vec<usize>, Vec<f64>) = match self.montage {
            Some(montage) => montage
                .electrodes()
                .iter()
                .map(|at| (at.column, self.mixing[(at.column, u)]))
                .unzip(),
            None => {
                (0..self.mixing.rows()).map(|j| (j, share(self.mixing[(j, u)], size(j)))).unzip()
            }
        };
        // The median is zero under a reference that the component does not reach.
        let level = median(weights.iter().copied());
        let squares = Vec::from_iter(weights.iter().map(|weight| (weight - level).powi(2)));
        let total: f64 = squares.iter().sum();
        let peak =
            (0..squares.len()).max_by(|&a, &b| squares[a].total_cmp(&squares[b])).unwrap_or(0);
        let is_near = |[x, y, z]: Vector| dot(&[x.abs(), y, z], &EYE) > NEAR_EYE;
        let electrodes = self.montage.map_or(&[][..], Montage::electrodes).iter().zip(&squares);
        let near = electrodes.filter(|(at, _)| is_near(at.direction)).map(|(_, square)| square);
        Map {
            peak: columns[peak],
            focus: if squares.len() < LEAST_COLUMNS { 0.0 } else { share(squares[peak], total) },
            near_eyes: share(near.sum(), total),
            dipole: head.and_then(|head| head.fit(&weights)),
        }
    }

    /// The verdict on each component.
    pub fn verdicts(&self) -> Vec<Verdict> {
        let (count, course) = (self.courses.rows(), |u: usize| self.courses.row(u));
        let Some(welch) = Welch::new(self.lengths, self.rate) else {
            let reason = "its segments are too short for a spectrum".into();
            return vec![
                Verdict { kind: Kind::Other, confidence: 0.0, reason, dipole: None };
                count
            ];
        };
        let head = self.montage.map(Head::new);
        let hearts = map_indices(count, 1, |u| Beats::find(course(u), self.lengths, self.rate));
        let mut hearts = Vec::from_iter(hearts.into_iter().flatten());
        // A mother and twins show in a few components each.
        hearts.sort_falling(|heart| heart.regularity);
        hearts.truncate(12);
        let features = map_indices(count, 1, |u| {
            let locked =
                hearts.iter().map(|beats| (beats.locked_share(course(u)), beats.per_minute));
            Features {
                spectrum: welch.spectrum(course(u), self.low_pass.map_or(f64::MAX, |at| 0.8 * at)),
                map: self.map(u, head.as_ref()),
                locked: locked.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default(),
            }
        });
        let verdict = |(u, own): (usize, &Features)| {
            let group = (0..count).filter(|&v| self.groups[v] == self.groups[u]);
            let group_heart = group.map(|v| features[v].heart()).fold(0.0, f64::max);
            own.verdict(electrode(&self.names[own.map.peak]), group_heart)
        };
        features.iter().enumerate().map(verdict).collect()
    }
}

/// The verdict on each group, from those on its `members`, weighed by their `variances`.
pub fn of_groups(
    components: &[Verdict],
    members: &[Vec<usize>],
    variances: &[f64],
) -> Vec<Verdict> {
    let of_group = |members: &Vec<usize>| {
        if let [only] = members[..] {
            return Verdict { dipole: None, ..components[only].clone() };
        }
        let of_kind = |kind: Kind| members.iter().filter(move |&&u| components[u].kind == kind);
        let total: f64 = members.iter().map(|&u| variances[u]).sum();
        let support = |&kind: &Kind| {
            (
                kind,
                share(of_kind(kind).map(|&u| variances[u] * components[u].confidence).sum(), total),
            )
        };
        let best = Kind::ALL.iter().map(support).max_by(|a, b| a.1.total_cmp(&b.1));
        let (kind, confidence) = best.expect("there are kinds");
        let reason = format!(
            "that is the kind of {} of its {} components, with {} of its variance",
            of_kind(kind).count(),
            members.len(),
            percent(share(of_kind(kind).map(|&u| variances[u]).sum(), total))
        );
        Verdict { kind, confidence: confidence.clamp(0.0, 1.0), reason, dipole: None }
    };
    members.iter().map(of_group).collect()
}
