//! Where the electrodes of the 10-10 system lie, from their names.

/// The old names, and those of the ears and the mastoids.
const ALIASES: [(&str, &str); 8] = [
    ("T3", "T7"),
    ("T4", "T8"),
    ("T5", "P7"),
    ("T6", "P8"),
    ("A1", "T9"),
    ("A2", "T10"),
    ("M1", "TP9"),
    ("M2", "TP10"),
];
/// After a dash, these name a common reference. Any other electrode there makes a bipolar channel.
const REFERENCES: [&str; 9] = ["REF", "LE", "AR", "AV", "AVG", "A1", "A2", "M1", "M2"];

/// The electrode's name, without padding, a leading "EEG" or a common reference.
pub fn electrode(label: &str) -> &str {
    let name = label
        .trim_end_matches(['.', ' '])
        .trim_start_matches("EEG")
        .trim_start_matches([' ', '_', '.', '-']);
    match name.split_once(['-', ':']) {
        Some((name, rest)) if REFERENCES.contains(&rest.trim().to_uppercase().as_str()) => {
            name.trim()
        }
        _ => name,
    }
}

/// The electrode's place seen from above, with x to the right and y to the nose. Distance is the angle from the
/// vertex, and 1 at the nasion and the ears.
pub(crate) fn position(label: &str) -> Option<[f64; 2]> {
    let name = electrode(label).to_uppercase();
    let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(name.as_str(), |alias| alias.1);
    let (letters, number) = name.split_at(name.find(|c: char| c == 'Z' || c.is_ascii_digit())?);
    // Rows are a tenth of the way from the nasion to the inion apart.
    let row = match letters {
        "N" => 5.0,
        "FP" => 4.0,
        "AF" => 3.0,
        "F" => 2.0,
        "FC" | "FT" => 1.0,
        "C" | "T" => 0.0,
        "CP" | "TP" => -1.0,
        "P" => -2.0,
        "PO" => -3.0,
        "O" => -4.0,
        "I" => -5.0,
        _ => return None,
    };
    if number == "Z" {
        return Some([0.0, row / 5.0]);
    }
    let number = number
        .parse::<u8>()
        .ok()
        .filter(|&number| (1..=10).contains(&number) && (letters != "T" || number > 6))?;
    // Odd numbers lie to the left. 7 and 8 are on the ring through Fpz and Oz, and 9 and 10 below the ring.
    let (side, step) = (if number % 2 == 1 { -1.0 } else { 1.0 }, f64::from(number.div_ceil(2)));
    let (across, forward) = ((5.0 - f64::clamp(row, -4.0, 4.0)) * 18f64.to_radians()).sin_cos();
    let on_ring = |radius: f64| [side * radius * across, radius * forward];
    Some(match (f64::abs(row), step) {
        (5.0, _) | (_, 5.0) => on_ring(1.0),
        (4.0, _) => on_ring(0.8),
        _ => {
            let ([x, y], share) = (on_ring(0.8), step / 4.0);
            [share * x, row / 5.0 + share * share * (y - row / 5.0)]
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_angles_of_the_system() {
        for (label, want) in [
            ("Cz..", [0.0, 0.0]),
            ("EEG C3-REF", [-0.4, 0.0]),
            ("T4", [0.8, 0.0]),
            ("Fp1.", [-0.247, 0.761]),
            ("P8", [0.647, -0.470]),
            ("Iz", [0.0, -1.0]),
        ] {
            let [x, y] = position(label).unwrap();
            assert!((x - want[0]).hypot(y - want[1]) < 1e-3, "{label}");
        }
        assert!(
            ["Fp1-F7", "ECG", "C31", "T1", "7", "", "é1"]
                .iter()
                .all(|label| position(label).is_none())
        );
    }
}
