//! Saves a long list of numbers as one string of little-endian bytes.

use serde::de::{Error, Visitor};
use serde::{Deserializer, Serializer};
use std::fmt;

pub fn serialize<S: Serializer>(numbers: &[f64], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bytes(numbers.iter().map(|number| number.to_le_bytes()).collect::<Vec<_>>().as_flattened())
}

pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<f64>, D::Error> {
    input.deserialize_byte_buf(Numbers)
}

struct Numbers;

impl Visitor<'_> for Numbers {
    type Value = Vec<f64>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("eight bytes for each number")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<f64>, E> {
        match bytes.as_chunks() {
            (numbers, []) => Ok(numbers.iter().copied().map(f64::from_le_bytes).collect()),
            _ => Err(E::invalid_length(bytes.len(), &self)),
        }
    }
}
