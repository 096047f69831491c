//! The joint density of a table's columns: numbers, counts, categories, piles at zero and gaps.
//!
//! It is a graph in which each column, or each component of a rotation, has a mixture of experts given
//! its parents. That carries the tree of Bach and Jordan (2003) on to several parents. [`TableConfig`]
//! fits a [`TableDensity`], which scores rows, draws them, fills their gaps and says what makes one odd.
//!
//! ```
//! use treewise_joint::{Matrix, TableConfig};
//!
//! // A category with two levels, and a weight that follows it.
//! let x = Matrix::from_fn(400, 2, |i, j| {
//!     let level = (i % 2) as f64;
//!     [level, 10.0 + 5.0 * level + ((i * i) as f64).sin()][j]
//! });
//! let density = TableConfig::default().levels([2, 0]).fit(x.samples())?;
//!
//! let gap = Matrix::from_vec(vec![1.0, f64::NAN], 1, 2)?;
//! assert!((density.impute(gap.samples())?.values[(0, 1)] - 15.0).abs() < 0.2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod column;
mod config;
mod density;
mod describe;
mod error;
mod factor;
mod filling;
mod fit;
mod graph;
mod outliers;
mod particles;
#[cfg(feature = "serde")]
mod record;
mod rotation;
mod search;

pub use config::{Rotate, TableConfig};
pub use density::TableDensity;
pub use describe::{ColumnSummary, ComponentSummary, Family};
pub use error::{JointError, Warning};
pub use outliers::Outlier;
pub use particles::Inferred;
pub use treewise_core::{Control, FitReport, Samples};
pub use treewise_linalg::Matrix;
