//! Where the process starts: a point, or a normal distribution.

use serde::{Deserialize, Serialize};

use super::Rows;
use crate::numeric::random::{Stream, normal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub mean: Vec<f64>,
    /// Each coordinate's standard deviation; 0 where it is fixed.
    pub deviation: Vec<f64>,
    /// Where whitening has correlated the coordinates: the start is `mean + factor z`, for a standard normal z.
    pub factor: Option<Rows>,
}

impl Start {
    pub fn fixed(point: Vec<f64>) -> Self {
        Start { deviation: vec![0.0; point.len()], mean: point, factor: None }
    }

    pub fn is_random(&self) -> bool {
        self.deviation.iter().any(|&deviation| deviation > 0.0)
    }

    /// One draw. A fixed start takes nothing from the stream.
    pub fn sample(&self, stream: &mut Stream) -> Vec<f64> {
        if !self.is_random() {
            return self.mean.clone();
        }
        let draws: Vec<f64> = (0..self.draws()).map(|_| normal(stream)).collect();
        self.mean.iter().zip(self.spread().apply(&draws)).map(|(mean, offset)| mean + offset).collect()
    }

    fn draws(&self) -> usize {
        self.factor.as_ref().map_or(0, Rows::width).max(self.mean.len())
    }

    /// The matrix F for which the covariance is `F Fᵀ`.
    pub fn spread(&self) -> Rows {
        let diagonal = || Rows(self.deviation.iter().enumerate().map(|(index, &size)| vec![(index, size)]).collect());
        self.factor.clone().unwrap_or_else(diagonal)
    }

    /// The distribution of `map x`, for a start whose coordinates are independent.
    pub(super) fn mapped(&self, map: &Rows) -> Start {
        let scaled = |row: &Vec<(usize, f64)>| {
            let entries = row.iter().map(|&(column, entry)| (column, entry * self.deviation[column]));
            entries.filter(|(_, entry)| *entry != 0.0).collect::<Vec<_>>()
        };
        let factor = Rows(map.0.iter().map(scaled).collect());
        let deviation = factor.0.iter().map(|row| row.iter().map(|(_, entry)| entry * entry).sum::<f64>().sqrt());
        let correlated = self.is_random() && !map.is_diagonal();
        Start { mean: map.apply(&self.mean), deviation: deviation.collect(), factor: correlated.then_some(factor) }
    }
}
