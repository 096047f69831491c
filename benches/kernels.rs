//! The hottest kernels' arithmetic as a share of the machine's measured peak, on one core and two.

use std::array::from_fn;
use std::hint::black_box;
use std::time::{Duration, Instant};

use treewise_linalg::internal::{
    BLOCK, Isa, STRIP, Signals, Simd, Strip, add_combinations, add_inner_products,
    add_weighted_gram, dispatch,
};

/// Independent sums, which are enough to hide the latency of an addition, and the terms in a sum.
const CHAINS: usize = 12;
const TERMS: usize = 10_000;
const CHANNELS: usize = 64;
/// A mixture of 16 columns has this many strips, counting the strip of ones.
const STRIPS: usize = 17;

/// A job's billions of operations a second, summed over `threads` that each `make` one job. A
/// job returns its count of operations. Other programs only slow a job, so the best trial counts.
fn rate<J: FnMut() -> usize>(threads: usize, make: impl Fn() -> J + Sync) -> f64 {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start");
    let one_thread = || {
        let (mut job, mut done, start) = (make(), 0, Instant::now());
        while start.elapsed() < Duration::from_millis(200) {
            done += job();
        }
        done as f64 / start.elapsed().as_secs_f64() / 1e9
    };
    (0..7).map(|_| pool.broadcast(|_| one_thread()).iter().sum()).fold(0.0, f64::max)
}

fn on_one_and_two<J: FnMut() -> usize>(make: impl Fn() -> J + Sync) -> [f64; 2] {
    [1, 2].map(|threads| rate(threads, &make))
}

/// Fused multiply-adds of `f64` that never leave the registers. Those of `f32` do twice as many.
#[inline(always)]
fn multiply_adds<S: Simd>(simd: S) -> usize {
    let factor = simd.splat_f64s(black_box(0.5));
    let mut sums: [_; CHAINS] = from_fn(|k| simd.splat_f64s(black_box(k as f64)));
    for _ in 0..TERMS {
        for sum in &mut sums {
            *sum = simd.mul_add_e_f64s(*sum, factor, factor);
        }
    }
    black_box(sums);
    2 * S::F64_LANES * CHAINS * TERMS
}

fn block() -> Signals {
    Signals::from_fn(CHANNELS, BLOCK, |k, i| ((31 * k + i) as f32).sin())
}

fn main() {
    let isa = Isa::best();
    let double = on_one_and_two(|| || dispatch!(isa, simd => multiply_adds(simd)));
    let single = double.map(|rate| 2.0 * rate);
    let mixing = on_one_and_two(|| {
        let (sources, mut out, weights) = (block(), block(), vec![1e-3; CHANNELS * CHANNELS]);
        move || {
            add_combinations(isa, &weights, sources.all(), &mut out.iter_mut().collect::<Vec<_>>());
            2 * weights.len() * BLOCK
        }
    });
    let correlating = on_one_and_two(|| {
        let (left, right, mut out) = (block(), block(), vec![0.0; CHANNELS * CHANNELS]);
        move || {
            add_inner_products(isa, left.all(), right.all(), &mut out);
            2 * out.len() * BLOCK
        }
    });
    let gram = on_one_and_two(|| {
        let (mut ones, mut out) = (Strip::ZERO, vec![0.0; STRIPS * STRIPS]);
        ones.fill(1.0);
        let (columns, mut scratch) = (vec![ones; STRIPS], [Strip::ZERO; 3]);
        move || {
            add_weighted_gram(isa, &columns, &ones[..], &mut scratch, &mut out, STRIPS);
            // Only the lower triangle is of use.
            STRIPS * (STRIPS + 1) * STRIP
        }
    });

    println!(
        "| Kernel | GFLOP/s on one core | Share of peak | Gain from two |\n| --- | --- | --- | --- |"
    );
    for (name, [one, two], [peak, _]) in [
        ("Peak, `f64`", double, double),
        ("Mixing 64 signals, `f32`", mixing, single),
        ("Correlating 64 signals, `f32`", correlating, single),
        ("Weighted Gram matrix of 17 columns, `f64`", gram, double),
    ] {
        println!("| {name} | {one:.1} | {:.0}% | {:.2} |", 100.0 * one / peak, two / one);
    }
}
