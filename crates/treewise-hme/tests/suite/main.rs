//! The models against closed forms, brute force, simulation and statsmodels.

mod choosing;
mod distributions;
mod fitting;
mod glm;
mod markov;
mod missing;
mod mixtures;
mod nodes;
mod online;
mod partitions;
mod student;
mod support;
