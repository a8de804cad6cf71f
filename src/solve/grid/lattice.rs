//! Evenly spaced nodes in a box. Nodes are numbered with the last axis fastest.

use crate::diagnostic::Error;
use crate::numeric::Batch;
use crate::policy::{Axis, Builder, Table, Time, Value};

/// One side of a box.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub low: f64,
    pub high: f64,
    pub periodic: bool,
}

impl Span {
    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// Longer at each end by a share of its width. A circle stays as it is.
    pub fn widened(self, below: f64, above: f64) -> Span {
        let width = if self.periodic { 0.0 } else { self.width() };
        Span { low: self.low - below * width, high: self.high + above * width, ..self }
    }

    pub fn join(self, other: Span) -> Span {
        Span { low: self.low.min(other.low), high: self.high.max(other.high), ..self }
    }
}

/// `len` cells side by side, with a node in the middle of each.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub span: Span,
    pub len: usize,
    pub step: f64,
}

impl Line {
    fn new(span: Span, len: usize) -> Self {
        Self { span, len, step: span.width() / len as f64 }
    }

    pub fn node(&self, index: usize) -> f64 {
        self.span.low + (index as f64 + 0.5) * self.step
    }

    fn nearest(&self, x: f64) -> usize {
        let cell = ((x - self.span.low) / self.step).floor();
        (if self.span.periodic { cell.rem_euclid(self.len as f64) } else { cell } as usize).min(self.len - 1)
    }

    /// The `order` nodes nearest to `x` with their Lagrange weights. Past an end, they are the last node again.
    fn weights(&self, x: f64, order: usize) -> Vec<(usize, f64)> {
        let place = (x - self.node(0)) / self.step;
        let first = place.floor() as isize + 1 - order as isize / 2;
        let nodes = || first..first + order as isize;
        let weight = |own: isize| {
            nodes().filter(|&node| node != own).map(|node| (place - node as f64) / (own - node) as f64).product()
        };
        let len = self.len as isize;
        nodes()
            .map(|node| {
                (if self.span.periodic { node.rem_euclid(len) } else { node.clamp(0, len - 1) } as usize, weight(node))
            })
            .collect()
    }
}

#[derive(Clone, Debug)]
pub struct Lattice {
    pub lines: Vec<Line>,
    strides: Vec<usize>,
}

impl Lattice {
    fn new(lines: Vec<Line>) -> Self {
        let strides = (0..lines.len()).map(|axis| lines[axis + 1..].iter().map(|line| line.len).product()).collect();
        Self { lines, strides }
    }

    /// `len` nodes along each axis.
    pub fn filling(spans: &[Span], len: usize) -> Self {
        Self::new(spans.iter().map(|&span| Line::new(span, len)).collect())
    }

    /// Nodes that cover `spans` and lie symmetrically about zero, so that a mirror symmetry of the problem survives.
    pub fn spaced(spans: &[Span], steps: &[f64]) -> Self {
        let line = |(&span, &step): (&Span, &f64)| {
            if span.periodic {
                return Line::new(span, 2 * (span.width() / step / 2.0).ceil() as usize);
            }
            let (first, last) = ((span.low / step).floor(), (span.high / step).ceil());
            Line { span: Span { low: first * step, high: last * step, ..span }, len: (last - first) as usize, step }
        };
        Self::new(spans.iter().zip(steps).map(line).collect())
    }

    /// The lattice whose nodes are the slots of a [`Padded`] layout.
    pub fn with_margin(&self, margin: usize) -> Self {
        let wider = |&Line { span, len, step }: &Line| {
            let reach = margin as f64 * step;
            Line {
                span: Span { low: span.low - reach, high: span.high + reach, periodic: false },
                len: len + 2 * margin,
                step,
            }
        };
        Self::new(self.lines.iter().map(wider).collect())
    }

    pub fn dim(&self) -> usize {
        self.lines.len()
    }

    pub fn size(&self) -> usize {
        self.strides[0] * self.lines[0].len
    }

    pub fn spans(&self) -> Vec<Span> {
        self.lines.iter().map(|line| line.span).collect()
    }

    pub fn cell_volume(&self) -> f64 {
        self.lines.iter().map(|line| line.step).product()
    }

    /// How far along `axis` a node is.
    pub fn place(&self, node: usize, axis: usize) -> usize {
        node / self.strides[axis] % self.lines[axis].len
    }

    pub fn coordinate(&self, node: usize, axis: usize) -> f64 {
        self.lines[axis].node(self.place(node, axis))
    }

    pub fn points(&self) -> Batch {
        let mut points = Batch::zeros(self.dim(), self.size());
        for (axis, line) in self.lines.iter().enumerate() {
            let layers = points.coordinate_mut(axis).chunks_mut(self.strides[axis]);
            layers.zip((0..line.len).cycle()).for_each(|(layer, node)| layer.fill(line.node(node)));
        }
        points
    }

    pub fn nearest(&self, point: &[f64]) -> usize {
        (0..self.dim()).map(|axis| self.lines[axis].nearest(point[axis]) * self.strides[axis]).sum()
    }

    /// The node `by` steps along `axis`, unless that is outside the box.
    pub fn shifted(&self, node: usize, axis: usize, by: isize) -> Option<usize> {
        let (line, from) = (&self.lines[axis], self.place(node, axis));
        let mut to = from as isize + by;
        if !(0..line.len as isize).contains(&to) {
            to = line.span.periodic.then(|| to.rem_euclid(line.len as isize))?;
        }
        Some(node - from * self.strides[axis] + to as usize * self.strides[axis])
    }

    /// Each way along each axis.
    pub fn directions(&self) -> impl Iterator<Item = (usize, isize)> + Clone + use<> {
        (0..self.dim()).flat_map(|axis| [(axis, -1), (axis, 1)])
    }

    /// Writes a look-up of `values` at the state. With a `clock`, they hold one layer for each of its nodes.
    pub fn look_up(
        &self,
        builder: &mut Builder,
        clock: Option<(Axis, Value)>,
        values: Vec<f64>,
        order: usize,
    ) -> Value {
        let (mut axes, mut arguments): (Vec<_>, Vec<_>) = clock.into_iter().unzip();
        for (index, line) in self.lines.iter().enumerate() {
            axes.push(match line.span.periodic {
                true => Axis::periodic(line.node(0), line.span.width(), line.len, order),
                false => Axis::even(line.node(0), line.step, line.len, order),
            });
            arguments.push(builder.gather(builder.state(), &[index]));
        }
        builder.table(Table::new(axes, 1, values), &arguments)
    }

    /// As [`Self::interpolate`] at the nodes of another lattice, but one axis at a time, which is far less work.
    pub fn resample(&self, mut values: Vec<f64>, order: usize, onto: &Lattice, beyond: f64) -> Vec<f64> {
        for (axis, (own, other)) in self.lines.iter().zip(&onto.lines).enumerate().rev() {
            let inner = onto.strides[axis];
            let weights = |x: f64| (own.span.low..=own.span.high).contains(&x).then(|| own.weights(x, order));
            let rows: Vec<_> = (0..other.len).map(|node| weights(other.node(node))).collect();
            let mut next = vec![0.0; values.len() / own.len * other.len];
            for (from, to) in values.chunks(own.len * inner).zip(next.chunks_mut(other.len * inner)) {
                for (to, row) in to.chunks_mut(inner).zip(&rows) {
                    let Some(row) = row else {
                        to.fill(beyond);
                        continue;
                    };
                    if let [only] = to {
                        *only = row.iter().map(|&(node, weight)| weight * from[node]).sum();
                        continue;
                    }
                    for &(node, weight) in row {
                        to.iter_mut().zip(&from[node * inner..]).for_each(|(to, from)| *to += weight * from);
                    }
                }
            }
            values = next;
        }
        values
    }

    /// `values` at any points, and `beyond` at those outside the box.
    pub fn interpolate(&self, values: Vec<f64>, order: usize, points: &Batch, beyond: f64) -> Result<Vec<f64>, Error> {
        let mut builder = Builder::new(self.dim());
        let value = self.look_up(&mut builder, None, values, order);
        let mut found = builder.finish(value, None).eval(Time::Shared(0.0), points)?.value;
        for (axis, Line { span, .. }) in self.lines.iter().enumerate().filter(|(_, line)| !line.span.periodic) {
            let outside =
                found.iter_mut().zip(points.coordinate(axis)).filter(|(_, x)| !(span.low..=span.high).contains(x));
            outside.for_each(|(value, _)| *value = beyond);
        }
        Ok(found)
    }
}

/// A layout with a margin round the box, in which a neighbour is always a fixed distance away.
pub struct Padded {
    pub strides: Vec<usize>,
    /// Where each of the given nodes is.
    pub slots: Vec<usize>,
    pub size: usize,
    /// The slots of the margin that stand for a node across a circle, each with the slot of that node.
    ghosts: Vec<(usize, usize)>,
}

impl Padded {
    /// Each row along the last axis takes a multiple of `tile` slots.
    pub fn new(lattice: &Lattice, nodes: impl Iterator<Item = usize>, margin: usize, tile: usize) -> Self {
        let mut lengths: Vec<usize> = lattice.lines.iter().map(|line| line.len + 2 * margin).collect();
        lengths[lattice.dim() - 1] = lengths[lattice.dim() - 1].next_multiple_of(tile);
        let strides: Vec<usize> = (0..lattice.dim()).map(|axis| lengths[axis + 1..].iter().product()).collect();
        let (mut slots, mut ghosts) = (Vec::new(), Vec::new());
        for node in nodes {
            let slot = (0..lattice.dim()).map(|axis| (lattice.place(node, axis) + margin) * strides[axis]).sum();
            for (axis, line) in lattice.lines.iter().enumerate().filter(|(_, line)| line.span.periodic) {
                let (place, turn) = (lattice.place(node, axis), line.len * strides[axis]);
                ghosts.extend((place < margin).then(|| (slot + turn, slot)));
                ghosts.extend((place + margin >= line.len).then(|| (slot - turn, slot)));
            }
            slots.push(slot);
        }
        Self { size: lengths.iter().product(), strides, slots, ghosts }
    }

    pub fn wrap(&self, values: &mut [f64]) {
        self.ghosts.iter().for_each(|&(ghost, slot)| values[ghost] = values[slot]);
    }
}
