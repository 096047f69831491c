//! The cost of each contrast's terms, with their gradients.

use criterion::{BenchmarkId, Criterion, Throughput};
use treewise::density::{Entropy, Kgv};
use treewise_synthetic::TreeProblem;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("pair with gradient");
    for samples in [1000, 100_000] {
        let problem = TreeProblem::generate(2, samples, 0);
        let x = problem.data().samples();
        group.throughput(Throughput::Elements(samples as u64));
        for (name, estimator) in [("kde", Entropy::kde()), ("cumulant", Entropy::gram_charlier())] {
            group.bench_function(BenchmarkId::new(name, samples), |b| {
                b.iter(|| estimator.mutual_information_with_gradient(x))
            });
        }
        group.bench_function(BenchmarkId::new("kgv", samples), |b| {
            b.iter(|| Kgv::default().with_gradient(x))
        });
    }
    group.finish();

    let problem = TreeProblem::generate(32, 1000, 0);
    let x = problem.data().samples();
    let mut group = criterion.benchmark_group("all pairs of 32");
    group.bench_function("kde", |b| b.iter(|| Entropy::kde().mutual_information_matrix(x)));
    group.bench_function("cumulant", |b| {
        b.iter(|| Entropy::gram_charlier().mutual_information_matrix(x))
    });
    group.bench_function("kgv", |b| b.iter(|| Kgv::default().mutual_information_matrix(x)));
    group.finish();
    criterion.final_summary();
}
