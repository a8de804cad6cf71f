//! Points laid out by coordinate, so that a loop over the points vectorises.

use faer::{MatMut, MatRef};

/// `len` points of `width` coordinates. Coordinate `i` of point `p` is at `i * len + p`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    width: usize,
    len: usize,
    data: Vec<f64>,
}

impl Batch {
    pub fn zeros(width: usize, len: usize) -> Self {
        Self { width, len, data: vec![0.0; width * len] }
    }

    /// Wraps numbers that are already laid out by coordinate.
    pub fn new(width: usize, len: usize, data: Vec<f64>) -> Self {
        assert_eq!(data.len(), width * len, "a batch holds width * len numbers");
        Self { width, len, data }
    }

    /// Builds a batch from `entry(coordinate, point)`.
    pub fn from_fn(width: usize, len: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut data = Vec::with_capacity(width * len);
        for coordinate in 0..width {
            data.extend((0..len).map(|point| entry(coordinate, point)));
        }
        Self { width, len, data }
    }

    pub fn from_points(width: usize, points: &[impl AsRef<[f64]>]) -> Self {
        Self::from_fn(width, points.len(), |coordinate, point| points[point].as_ref()[coordinate])
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn coordinate(&self, index: usize) -> &[f64] {
        &self.data[index * self.len..][..self.len]
    }

    pub fn coordinate_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.data[index * self.len..][..self.len]
    }

    pub fn point(&self, index: usize) -> Vec<f64> {
        (0..self.width).map(|coordinate| self.coordinate(coordinate)[index]).collect()
    }

    /// The points with the given indices, in that order.
    pub fn select(&self, points: &[usize]) -> Self {
        Self::from_fn(self.width, points.len(), |coordinate, point| self.coordinate(coordinate)[points[point]])
    }

    pub fn data(&self) -> &[f64] {
        &self.data
    }

    pub fn data_mut(&mut self) -> &mut [f64] {
        &mut self.data
    }

    /// The batch as a matrix with a row for each point.
    pub fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.data, self.len, self.width)
    }

    pub fn matrix_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.data, self.len, self.width)
    }
}
