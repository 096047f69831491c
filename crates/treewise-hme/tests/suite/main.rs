//! The models against closed forms, brute force, simulation and statsmodels.

mod choosing;
mod distributions;
mod fitting;
mod glm;
mod mixtures;
mod support;
