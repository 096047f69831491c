//! The time to separate sounds in a room, to apply the model, and to test for delays.

use criterion::{BenchmarkId, Criterion, SamplingMode};
use treewise::rooms::{RoomConfig, has_delays};
use treewise_synthetic::RoomProblem;

/// Four seconds at 16 kHz.
const ROWS: usize = 64_000;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("rooms");
    group.sampling_mode(SamplingMode::Flat);
    for channels in [2, 4] {
        let problem = RoomProblem::generate(channels, channels, ROWS, 1000, 0);
        let config = RoomConfig::default();
        let (x, id) = (problem.data().samples(), |name| BenchmarkId::new(name, channels));
        let model = config.fit(x).expect("the channels differ");
        group.bench_function(id("fit"), |b| b.iter(|| config.fit(x)));
        group.bench_function(id("transform"), |b| b.iter(|| model.transform(x)));
        group.bench_function(id("has_delays"), |b| b.iter(|| has_delays(x, Some(16_000.0))));
    }
    group.finish();
    criterion.final_summary();
}
