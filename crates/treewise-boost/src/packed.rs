//! Arrays of numbers in a model file, as base 64 of their little-endian bytes.
//!
//! A forest holds millions of them, which as decimals would be slow to read and three times as long.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytemuck::Pod;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

/// Puts numbers that are as wide as the alignment of `T` into little-endian order, or back.
fn reorder<T>(bytes: &mut [u8]) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(align_of::<T>()).for_each(<[u8]>::reverse);
    }
}

pub(crate) fn serialize<T: Pod, S: Serializer>(values: &[T], out: S) -> Result<S::Ok, S::Error> {
    let mut bytes = bytemuck::cast_slice(values).to_vec();
    reorder::<T>(&mut bytes);
    out.serialize_str(&STANDARD.encode(bytes))
}

pub(crate) fn deserialize<'de, T: Pod, D: Deserializer<'de>>(text: D) -> Result<Vec<T>, D::Error> {
    let mut bytes = STANDARD.decode(String::deserialize(text)?).map_err(D::Error::custom)?;
    if bytes.len() % size_of::<T>() != 0 {
        return Err(D::Error::custom("an array of numbers is cut short"));
    }
    reorder::<T>(&mut bytes);
    Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}
