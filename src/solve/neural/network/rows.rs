//! Numbers for a fixed count of points at once, and dfdx's matrix product on them.

use dfdx::prelude::{Cpu, Tensor, TensorFromVec, TryMatMul};

/// The points that go through the network together: few enough that their activations stay in the cache.
pub const LANES: usize = 64;
pub type Row = [f64; LANES];
pub const ZERO: Row = [0.0; LANES];

pub type Matrix = Tensor<(usize, usize), f64, Cpu>;

thread_local! {
    static DEVICE: Cpu = Cpu::default();
}

#[inline(always)]
pub fn row(mut entry: impl FnMut(usize) -> f64) -> Row {
    let mut row = ZERO;
    for (lane, slot) in row.iter_mut().enumerate() {
        *slot = entry(lane);
    }
    row
}

/// `sum += scale * a * b`.
#[inline(always)]
pub fn add_product(sum: &mut Row, scale: f64, a: &Row, b: &Row) {
    for lane in 0..LANES {
        sum[lane] += scale * a[lane] * b[lane];
    }
}

/// `sum += scale * a`.
#[inline(always)]
pub fn add_scaled(sum: &mut Row, scale: f64, a: &Row) {
    for lane in 0..LANES {
        sum[lane] += scale * a[lane];
    }
}

/// The inner product of two vectors at each point.
#[inline(always)]
pub fn dot_rows(a: &[Row], b: &[Row]) -> Row {
    let mut sum = ZERO;
    for (a, b) in a.iter().zip(b) {
        add_product(&mut sum, 1.0, a, b);
    }
    sum
}

/// `entries` go row by row.
pub fn matrix(rows: usize, columns: usize, entries: Vec<f64>) -> Matrix {
    DEVICE.with(|device| device.tensor_from_vec(entries, (rows, columns)))
}

/// `left · right`. Each row of `right`, and of the result, is the same number of consecutive [`Row`]s.
pub fn product(left: &Matrix, right: Vec<Row>, result: &mut Vec<Row>) {
    use dfdx::shapes::HasShape;
    let (rows, inner) = *left.shape();
    let blocks = right.len() / inner;
    result.resize(rows * blocks, ZERO);
    if rows > 0 {
        let right = matrix(inner, blocks * LANES, right.into_flattened());
        left.clone().matmul(right).copy_into(result.as_flattened_mut());
    }
}
