//! The time of whole fits. Each goes round several problems, since searches differ in length.

use criterion::{BenchmarkId, Criterion, SamplingMode};
use treewise::spectral::{Periodogram, SpectralConfig};
use treewise::tca::{BuiltinContrast, Entropy, Ica, IcaConfig, Kgv, Structure, TcaConfig};
use treewise_synthetic::{ClusterProblem, TreeProblem};

const PROBLEMS: u64 = 10;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("fit");
    group.sampling_mode(SamplingMode::Flat);
    let contrasts: [(_, BuiltinContrast); 3] = [
        ("kde", Entropy::kde().into()),
        ("cumulant", Entropy::gram_charlier().into()),
        ("kgv", Kgv::default().into()),
    ];
    for (name, contrast) in contrasts {
        let config = TcaConfig::default().contrast(contrast);
        for sources in [8, 16] {
            let problems: Vec<_> =
                (0..PROBLEMS).map(|seed| TreeProblem::generate(sources, 1000, seed)).collect();
            let (tree, mut next) =
                (config.clone().structure(Structure::Tree), problems.iter().cycle());
            let id = BenchmarkId::new(format!("tree/{name}"), sources);
            group.bench_function(id, |b| {
                b.iter(|| next.next().map(|problem| tree.fit(problem.data().samples())))
            });
        }
        let problems: Vec<_> =
            (0..PROBLEMS).map(|seed| ClusterProblem::generate(&[3; 4], 1000, seed)).collect();
        let mut next = problems.iter().cycle();
        let id = BenchmarkId::new(format!("clusters/{name}"), 12);
        group.bench_function(id, |b| {
            b.iter(|| next.next().map(|problem| config.fit(problem.data().samples())))
        });
    }
    let problem = ClusterProblem::generate(&[1; 32], 100_000, 0);
    for (name, algorithm) in
        [("fastica", Ica::FastIca), ("picard", Ica::Picard), ("jade", Ica::Jade)]
    {
        let config = IcaConfig::default().algorithm(algorithm);
        group.bench_function(BenchmarkId::new(name, "32 by 100000"), |b| {
            b.iter(|| config.fit(problem.data().samples()))
        });
    }
    // Only the whitening and the periodogram grow with the samples, which the second line times alone.
    for samples in [1000, 10_000, 100_000] {
        let problems: Vec<_> = (0..PROBLEMS)
            .map(|seed| ClusterProblem::stationary(&[4, 3, 3, 3, 3], samples, seed))
            .collect();
        let mut next = problems.iter().map(|problem| problem.data().samples()).cycle();
        group.bench_function(BenchmarkId::new("spectral/16", samples), |b| {
            b.iter(|| next.next().map(|x| SpectralConfig::default().fit(x)))
        });
        let periodogram = Periodogram::default().frequencies(257);
        group.bench_function(BenchmarkId::new("periodogram/16", samples), |b| {
            b.iter(|| next.next().map(|x| periodogram.estimate(x)))
        });
    }
    group.finish();
    criterion.final_summary();
}
