//! Values on a grid of nodes, read between them by the polynomial through the nearest few.
//!
//! The interpolation is local, so a poor value at the rim of a grid does not spread. Past the ends of an axis a
//! table continues along its tangent.

use super::basis::Basis;
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

pub(super) const MAX_AXES: usize = 4;
pub(super) const MAX_ORDER: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Axis {
    #[serde(with = "super::packed")]
    nodes: Vec<f64>,
    order: usize,
    /// Needed only while building: the builder wraps the argument, and the table repeats a few nodes.
    #[serde(skip)]
    circle: Option<Circle>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Circle {
    pub start: f64,
    pub period: f64,
    len: usize,
}

impl Axis {
    /// At least two rising nodes, of which `order` (2 to 16; up to 8 is fastest) enter each value.
    pub fn uneven(nodes: Vec<f64>, order: usize) -> Self {
        Self { order: order.min(nodes.len()), nodes, circle: None }
    }

    pub fn even(start: f64, step: f64, len: usize, order: usize) -> Self {
        Self::uneven((0..len).map(|node| start + node as f64 * step).collect(), order)
    }

    /// `len` even nodes round a circle, the first at `start`.
    pub fn periodic(start: f64, period: f64, len: usize, order: usize) -> Self {
        let (step, margin) = (period / len as f64, order / 2);
        let line = Self::even(start - margin as f64 * step, step, len + 2 * margin + 1, order);
        Self { circle: Some(Circle { start, period, len }), ..line }
    }

    pub fn nodes(&self) -> &[f64] {
        &self.nodes
    }

    pub fn order(&self) -> usize {
        self.order
    }

    pub(super) fn circle(&self) -> Option<Circle> {
        self.circle
    }

    /// The first of the nodes that serve the cell after node `cell`.
    #[inline(always)]
    pub(super) fn first_node(&self, cell: usize) -> usize {
        (cell + 1).saturating_sub(self.order / 2).min(self.nodes.len() - self.order)
    }

    fn is_sound(&self) -> bool {
        (2..=MAX_ORDER.min(self.nodes.len())).contains(&self.order) && self.nodes.is_sorted_by(|a, b| a < b)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    axes: Vec<Axis>,
    channels: usize,
    #[serde(with = "super::packed")]
    values: Vec<f64>,
    #[serde(skip)]
    bases: OnceLock<Vec<Basis>>,
}

impl Table {
    /// `values` runs over the channels and then each axis in turn, the last fastest. Put an axis of time first.
    pub fn new(axes: Vec<Axis>, channels: usize, mut values: Vec<f64>) -> Self {
        let mut inner = 1;
        for axis in axes.iter().rev() {
            if let Some(Circle { len, .. }) = axis.circle {
                let shift = len - axis.order / 2 % len;
                let mut repeated = Vec::with_capacity(values.len() / len * axis.nodes.len());
                for line in values.chunks(len * inner) {
                    for node in 0..axis.nodes.len() {
                        repeated.extend_from_slice(&line[(node + shift) % len * inner..][..inner]);
                    }
                }
                values = repeated;
            }
            inner *= axis.nodes.len();
        }
        Self { axes, channels, values, bases: OnceLock::new() }
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The weight of each node as a polynomial in the way across a cell: by cell, power from the highest, and node.
    /// For an even axis, also its cells in a unit of length; cells with the same place among their nodes share an entry.
    pub fn polynomials(&self, axis: usize) -> (Vec<f64>, Option<f64>) {
        let Basis { axis, powers, density } = &self.bases()[axis];
        (powers.iter().flat_map(|power| &power[..axis.order]).copied().collect(), *density)
    }

    pub(super) fn bases(&self) -> &[Basis] {
        self.bases.get_or_init(|| self.axes.iter().map(Basis::new).collect())
    }

    pub(super) fn is_sound(&self) -> bool {
        let size = self.axes.iter().try_fold(self.channels, |size, axis| size.checked_mul(axis.nodes.len()));
        (1..=MAX_AXES).contains(&self.axes.len())
            && self.channels > 0
            && size == Some(self.values.len())
            && self.axes.iter().all(Axis::is_sound)
    }
}
