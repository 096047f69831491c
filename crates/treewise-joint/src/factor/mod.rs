//! The distribution of one variable given its parents: a softmax over classes, or a mixture of experts.

mod estimate;
mod expert;
mod features;
mod kernel;
mod model;
mod prior;

pub(crate) use self::estimate::{Estimate, Inputs, LONE_COST_SHARE, Limits, Rows};
pub(crate) use self::expert::{Expert, LEAST_SCALE, log_sum};
pub(crate) use self::features::{
    CONSTANT, Layout, SCALE_PRIOR, SHARED, Slot, USUAL_SIZE, shared_scale,
};
pub(crate) use self::kernel::{Sums, Workspace};
pub(crate) use self::model::{Factor, Head, MOST_CLASSES, MOST_EXPERTS, Shape, pick};
pub(crate) use self::prior::Prior;
