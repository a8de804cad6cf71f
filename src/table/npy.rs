//! NumPy's own format.

use npyz::{DType, NpyFile, Order, TypeChar};

use super::Table;
use crate::diagnostic::Error;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

pub(super) fn read(name: &str, bytes: &[u8]) -> Result<Table, Error> {
    let damaged = |cause: std::io::Error| Error::file(format!("{name} is a cut or damaged .npy file: {cause}"));
    let file = NpyFile::new(bytes).map_err(damaged)?;
    let (shape, order): (Vec<usize>, _) = (file.shape().iter().map(|&size| size as usize).collect(), file.order());
    if shape.len() > 2 {
        return Err(Error::file(format!("{name} has {} axes, but a table has at most two", shape.len()))
            .with_help("save `array.reshape(len(array), -1)`"));
    }
    if shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size)).is_none_or(|count| count > bytes.len()) {
        return Err(damaged(std::io::ErrorKind::UnexpectedEof.into()));
    }
    let kind = match file.dtype() {
        DType::Plain(kind) => Some((kind.type_char(), kind.size_field())),
        _ => None,
    };
    let values = match kind {
        Some((TypeChar::Float, 8)) => numbers(file, |number: f64| number),
        Some((TypeChar::Float, 4)) => numbers(file, |number: f32| number.into()),
        Some((TypeChar::Int, 8)) => numbers(file, |number: i64| number as f64),
        Some((TypeChar::Int, 4)) => numbers(file, |number: i32| number.into()),
        Some((TypeChar::Uint, 1)) => numbers(file, |number: u8| number.into()),
        Some((TypeChar::Bool, 1)) => numbers(file, |truth: bool| truth.into()),
        _ => {
            return Err(Error::file(format!("{name} holds values of type {}", file.dtype().descr()))
                .with_help("save `array.astype(float)`"));
        }
    };
    let mut values = values.map_err(damaged)?;
    if let (Order::Fortran, &[rows, columns]) = (order, shape.as_slice()) {
        values = (0..values.len()).map(|place| values[place % columns * rows + place / columns]).collect();
    }
    if let Some(place) = values.iter().position(|value| !value.is_finite()) {
        let row = place / shape.get(1).unwrap_or(&1) + 1;
        return Err(Error::file(format!("row {row} of {name} holds {}, which is not finite", values[place])));
    }
    Ok(Table { shape, values })
}

fn numbers<T: npyz::Deserialize>(file: NpyFile<&[u8]>, convert: fn(T) -> f64) -> std::io::Result<Vec<f64>> {
    file.data::<T>().map_err(std::io::Error::other)?.map(|number| number.map(convert)).collect()
}
