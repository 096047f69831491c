//! What a recording says of the sensor behind a column.

use crate::Table;

/// What a channel measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChannelType {
    /// The file does not say.
    #[default]
    Unknown,
    /// The potential on the scalp.
    Eeg,
    /// The magnetic field of the head, or its gradient.
    Meg,
    /// Another measure of the brain, such as from implanted electrodes.
    OtherBrain,
    /// The eyes' potential.
    Eog,
    /// The heart's potential.
    Ecg,
    /// A muscle's potential.
    Emg,
    /// Codes of events.
    Trigger,
    /// Anything else, such as breathing.
    Other,
}

impl ChannelType {
    /// The type that a word such as `EEG`, `veog` or `EKG` stands for.
    pub fn of_word(word: &str) -> Self {
        let word = word.trim().to_lowercase();
        match word.as_str() {
            "" | "unknown" | "n/a" => Self::Unknown,
            "seeg" | "ecog" | "dbs" | "ieeg" | "csd" | "fnirs" | "nirs" => Self::OtherBrain,
            "mag" | "grad" | "meg" | "megmag" | "meggrad" | "megplanar" => Self::Meg,
            "stim" | "trig" | "trigger" | "status" => Self::Trigger,
            _ if word.contains("eeg") => Self::Eeg,
            _ if word.contains("eog") => Self::Eog,
            _ if word.contains("ecg") || word.contains("ekg") => Self::Ecg,
            _ if word.contains("emg") => Self::Emg,
            _ => Self::Other,
        }
    }

    /// Whether it measures the brain.
    pub fn is_brain(self) -> bool {
        matches!(self, Self::Eeg | Self::Meg | Self::OtherBrain)
    }
}

/// What a recording says of the sensor behind a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sensor {
    /// What it measures.
    pub channel_type: ChannelType,
    /// Whether it is marked as bad.
    pub is_bad: bool,
    /// Where it lies, in metres: to the right, to the nose and up.
    pub position: Option<[f64; 3]>,
}

impl Sensor {
    /// A good sensor. A `position` that is zero or not finite, as files give an unknown one, is none.
    pub fn new(channel_type: ChannelType, position: Option<[f64; 3]>) -> Self {
        let is_known = |place: &[f64; 3]| place.iter().all(|x| x.abs() < 1e6) && *place != [0.0; 3];
        Self { channel_type, is_bad: false, position: position.filter(is_known) }
    }

    /// The same sensor, marked as bad or not.
    #[must_use]
    pub fn bad(self, is_bad: bool) -> Self {
        Self { is_bad, ..self }
    }
}

impl Table {
    /// Records the columns' sensors, from the first on.
    #[must_use]
    pub fn with_sensors(mut self, sensors: impl IntoIterator<Item = Sensor>) -> Self {
        for (channel, sensor) in self.channels.iter_mut().zip(sensors) {
            channel.is_auxiliary |= sensor.channel_type == ChannelType::Trigger;
            channel.sensor = sensor;
        }
        self
    }

    /// The sensor of column number `column`.
    pub fn sensor(&self, column: usize) -> Sensor {
        self.channels.get(column).map(|channel| channel.sensor).unwrap_or_default()
    }

    /// For each column, whether it has a type that is not the brain's, beside channels that do.
    pub(crate) fn accessories(&self) -> Vec<bool> {
        let types = || self.channels.iter().map(|channel| channel.sensor.channel_type);
        // A file may state the types of its EOG channels alone.
        let is_main = |found: ChannelType| found.is_brain() || found == ChannelType::Unknown;
        let has_main = types().any(is_main);
        types().map(|found| has_main && !is_main(found)).collect()
    }
}
