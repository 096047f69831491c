//! The models against closed forms, brute force, simulation and statsmodels.

mod awkward;
mod choosing;
mod custom;
mod distributions;
mod fitting;
mod glm;
mod likelihoods;
mod markov;
mod missing;
mod mixtures;
mod nodes;
mod online;
mod options;
mod partitions;
mod sizes;
mod starts;
mod stopping;
mod student;
mod subjects;
mod support;
mod transitions;
mod wild;
