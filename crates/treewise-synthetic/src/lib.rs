//! Problems with known answers for the experiments of Bach and Jordan (2003), and the error
//! measures of their section 9; the robot arm of Jordan (1994); and sounds in a room.
//!
//! The papers give no generators. These are set so that plain ICA and least squares score about as
//! they do there.
//!
//! ```
//! use treewise_synthetic::TreeProblem;
//!
//! let problem = TreeProblem::generate(5, 1000, 0);
//! let errors = problem.errors(problem.unmixing(), problem.forest());
//! assert!(errors.unmixing < 1e-9 && errors.structure == 0.0);
//! ```

mod arm;
mod assignment;
mod clusters;
mod draw;
mod measures;
mod network;
mod room;
mod tree;

pub use arm::ArmProblem;
pub use clusters::ClusterProblem;
pub use measures::Errors;
pub use network::DensityProblem;
pub use room::RoomProblem;
pub use tree::TreeProblem;
