//! The models against closed forms, brute force, simulation and statsmodels.

mod awkward;
mod choosing;
mod custom;
mod distributions;
mod fitting;
mod glm;
mod markov;
mod missing;
mod mixtures;
mod nodes;
mod online;
mod options;
mod partitions;
mod stopping;
mod student;
mod support;
mod wild;
