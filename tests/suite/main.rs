//! Tests that span the crates. Those that are ignored read public data from the folder that
//! `TREEWISE_DATA` names.

mod auto_family;
mod awkward_signals;
mod cleaning;
mod default_predictor;
mod density;
mod estimators;
mod explaining;
mod families;
mod files_as_saved;
mod fit;
mod forecasts;
mod groups;
mod laboratory;
mod latent_classes;
mod long_recordings;
mod model_files;
mod options;
mod recordings;
mod reports;
mod rooms;
mod separate;
mod sequences;
mod states;
mod support;
mod table_density;
mod textbook;
mod time_series;
mod tutorials;
