//! The separation of made-up sounds in made-up rooms.

mod delays;
mod input;
#[cfg(feature = "serde")]
mod record;
mod scene;
mod separation;
