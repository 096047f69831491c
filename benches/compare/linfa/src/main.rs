//! Fits `x.npy` by linfa's `ica` or `mixture`. Prints the seconds, and then the result.

use std::time::Instant;

use linfa::prelude::*;
use linfa_clustering::GaussianMixtureModel;
use linfa_ica::fast_ica::FastIca;
use ndarray::Array2;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let x: Array2<f64> = ndarray_npy::read_npy("x.npy")?;
    let (columns, data, start) = (x.ncols(), DatasetBase::from(x), Instant::now());
    let result: Vec<f64> = if std::env::args().any(|word| word == "ica") {
        let model = FastIca::params().random_state(0).fit(&data)?;
        // It keeps its unmixing matrix private.
        let [ones, zeros] = [Array2::eye(columns), Array2::zeros((columns, columns))];
        (model.predict(&ones) - model.predict(&zeros)).t().iter().copied().collect()
    } else {
        let model = GaussianMixtureModel::params(16).tolerance(1e-4).fit(&data)?;
        model.weights().iter().chain(model.means()).chain(model.covariances()).copied().collect()
    };
    println!("{}", start.elapsed().as_secs_f64());
    result.iter().for_each(|value| println!("{value}"));
    Ok(())
}
