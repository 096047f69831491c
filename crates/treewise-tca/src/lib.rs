#![allow(missing_docs)]
mod contrast;
mod ica;
mod search;
pub use contrast::Contrast;
pub use treewise_linalg::{Matrix, Samples};
pub use search::*;
pub use ica::Ica;

pub(crate) fn knob(name: &str, default: f64) -> f64 {
    static ALL: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| std::env::vars().filter_map(|(k, v)| Some((k.strip_prefix("TW_")?.to_string(), v.parse().ok()?))).collect());
    ALL.iter().find(|(k, _)| k == name).map_or(default, |kv| kv.1)
}

pub fn lab(x: Samples<'_>, truth: &Matrix, tree: bool, which: &str) -> [(Matrix, treewise_graph::Forest, f64, f64); 2] {
    use treewise_linalg::internal::*;
    let wh = treewise_linalg::Whitening::fit(x).unwrap();
    let white = map_to_signals(x, wh.mean(), wh.forward());
    fn go<C: Contrast>(c: &C, white: &Signals, wh: &treewise_linalg::Whitening, truth: &Matrix, tree: bool) -> [(Matrix, treewise_graph::Forest, f64, f64); 2] {
        let control = treewise_core::Control::default();
        treewise_core::internal::Run::start(&control, |run| {
            let t0 = std::time::Instant::now();
            let alg = [Ica::FastIca, Ica::Jade, Ica::Picard][knob("ICA", 2.0) as usize];
            let mut w = ica::rotate(alg, white, 0, &mut ica::Iterations::new(run, 1e-3, 100))?;
            let mut s = Searcher::new(run, 0, 1e-5, 100000);
            if knob("PRE", 0.0) > 0.0 {
                let mut l = Landscape::new(c, Manifold::Rotations, treewise_graph::EdgePrior::constant(1e9));
                l.most_edges = 0;
                let mut p = l.point(w);
                s.search(Search::Descent, &l, &mut p)?;
                w = p.w;
            }
            let l = if tree { Landscape::new(c, Manifold::Spheres(knob("LAMBDA", 0.05)), treewise_graph::EdgePrior::spanning()) } else {
                let pen = knob("PEN", c.edge_penalty(&c.state(&w), 0));
                Landscape::new(c, Manifold::Rotations, treewise_graph::EdgePrior::constant(pen)) };
            let mut p = l.point(w);
            s.search([Search::Moves, Search::Descent, Search::Grow, Search::Sweep][knob("SEARCH", 0.0) as usize], &l, &mut p)?;
            let fv = p.value;
            let fin = |p: &mut Point<C::State>, s: &mut Searcher| { if tree && knob("FIN", 0.0) > 0.0 {
                let l2 = Landscape::new(c, Manifold::Spheres(knob("FIN", 0.0)), treewise_graph::EdgePrior::spanning());
                let mut n = 0; let rows = p.all_rows(); let _ = s;
                l2.descend(p, &rows, |_, d| { n += 1; n < 5 || d > 3e-6 });
            } };
            fin(&mut p, &mut s);
            p.value = fv;
            let time = t0.elapsed().as_secs_f64();
            let mut tw = truth * wh.backward();
            let m = tw.rows();
            tw.as_mut_slice().chunks_exact_mut(m).for_each(normalise);
            let mut q = l.point(tw);
            s.iterations = 0;
            s.search(Search::Descent, &l, &mut q)?;
            let fv = q.value; fin(&mut q, &mut s); q.value = fv;
            Ok::<_, treewise_core::RunError>([(&p.w * wh.forward(), p.forest, p.value, time), (&q.w * wh.forward(), q.forest, q.value, s.iterations as f64)])
        }).unwrap()
    }
    match which {
        "kde" => go(&contrast::EntropyContrast::new(treewise_density::Entropy::kde(), &white).unwrap(), &white, &wh, truth, tree),
        "cum" => go(&contrast::EntropyContrast::new(treewise_density::Entropy::gram_charlier(), &white).unwrap(), &white, &wh, truth, tree),
        _ => go(&contrast::KgvContrast::new(treewise_density::Kgv::default(), &white).unwrap(), &white, &wh, truth, tree),
    }
}
