#![allow(missing_docs)]
use treewise_synthetic::*;
fn main() {
    let args: Vec<String> = std::env::args().collect();
    let (which, seeds): (&str, u64) = (&args[1], args[2].parse().unwrap());
    let debug = std::env::var("TW_DEBUG").is_ok();
    let n = std::env::var("TW_N").map_or(1000, |v| v.parse().unwrap());
    let first = std::env::var("TW_FIRST").map_or(0, |v| v.parse().unwrap());
    for case in &args[3..] {
        let mut sum = [0.0; 8];
        for seed in first..first + seeds {
            let (r, e) = if let Some(m) = case.strip_prefix("t") {
                let p = TreeProblem::generate(m.parse().unwrap(), n, seed);
                let r = treewise_tca::lab(p.data().samples(), p.unmixing(), true, which);
                let e = [0, 1].map(|k| p.errors(&r[k].0, &r[k].1));
                if std::env::var("TW_SHOW").is_ok() && e[0].structure > 0.0 {
                    let b = &r[0].0 * &treewise_linalg::internal::inverse(p.unmixing()).unwrap().0;
                    println!("true {:?}", p.forest().edges());
                    let top = |i: usize| (0..b.rows()).max_by(|&x, &y| b[(i, x)].abs().total_cmp(&b[(i, y)].abs())).unwrap();
                    for i in 0..b.rows() { println!("   {} {:?} -> {:?}", top(i), (0..b.rows()).filter(|&j| b[(i, j)].abs() > 0.15).map(|j| format!("{j}:{:.2}", b[(i, j)])).collect::<Vec<_>>(), r[0].1.neighbours(i).map(top).collect::<Vec<_>>()); }
                }
                (r, e)
            } else {
                let sizes: Vec<usize> = case.bytes().map(|b| (b - b'0') as usize).collect();
                let p = ClusterProblem::generate(&sizes, n, seed);
                let r = treewise_tca::lab(p.data().samples(), p.unmixing(), false, which);
                let e = [0, 1].map(|k| p.errors(&r[k].0, &r[k].1));
                (r, e)
            };
            let gap = r[0].2 - r[1].2;
            if debug { println!("  seed {seed} gap {gap:.4} eW {:.2} ({:.2}) eS {:.1} ({:.1}) {:.3}s edges {} ({})", e[0].unmixing, e[1].unmixing, e[0].structure, e[1].structure, r[0].3, r[0].1.edges().len(), r[1].1.edges().len()); }
            for (s, v) in sum.iter_mut().zip([e[0].unmixing, e[1].unmixing, e[0].structure, e[1].structure, f64::from(gap > 0.005), r[0].3, r[1].3, gap]) { *s += v / seeds as f64; }
        }
        println!("{case:8} eW {:.2} ({:.2}) eS {:.2} ({:.2}) fail {:.2} time {:.3} truth-its {:.0} gap {:.4}", sum[0], sum[1], sum[2], sum[3], sum[4], sum[5], sum[6], sum[7]);
    }
}
