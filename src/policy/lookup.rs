//! Reads a table, in the way that suits how many points share their first argument, which is usually the time.

use super::basis::{Basis, Stencil, dot, mul_add, window};
use super::curve::Curve;
use super::elementwise::Operand;
use super::table::{MAX_AXES, MAX_ORDER, Table};
use crate::numeric::simd::vectorized;
use pulp::{Simd, WithSimd};
use std::array::from_fn;

/// What is kept of a table from one chunk of points to the next.
#[derive(Clone, Default)]
pub(super) struct Reader {
    /// The table at `cut_at` on its first axis.
    slice: Vec<f64>,
    cut_at: Option<f64>,
    curve: Curve,
    is_fitted: bool,
}

/// Points to look up, and where their results go. An empty output is not computed.
pub(super) struct Query<'a, 'b> {
    pub arguments: &'a [Operand<'a>],
    pub value: &'a mut [f64],
    pub slopes: &'a mut [&'b mut [f64]],
    pub len: usize,
}

impl Reader {
    /// `crowd` points in all will be read at this time. `shares_first` says that they share their first argument.
    pub fn read(&mut self, table: &Table, mut query: Query, shares_first: bool, crowd: usize) {
        let mut lookup = Lookup { bases: table.bases(), channels: table.channels(), values: table.values() };
        if shares_first && query.slopes[0].is_empty() && lookup.repays_cut(crowd) {
            let at = query.arguments[0].data[0];
            if self.cut_at.replace(at) != Some(at) {
                lookup.cut(at, &mut self.slice);
                self.is_fitted = false;
            }
            lookup = Lookup { bases: &lookup.bases[1..], values: &self.slice, ..lookup };
            query = Query { arguments: &query.arguments[1..], slopes: &mut query.slopes[1..], ..query };
        }
        match lookup.bases {
            [basis] if lookup.channels == 1 && query.arguments[0].len == query.len && Curve::repays(basis, crowd) => {
                if !std::mem::replace(&mut self.is_fitted, true) {
                    self.curve.fit(basis, lookup.values);
                }
                self.curve.read(query.arguments[0].data, query.value, query.slopes[0]);
            }
            _ => lookup.read(query),
        }
    }
}

/// A table, or a slice of one.
#[derive(Clone, Copy)]
struct Lookup<'a> {
    bases: &'a [Basis],
    channels: usize,
    values: &'a [f64],
}

impl Lookup<'_> {
    fn repays_cut(self, points: usize) -> bool {
        let rest = self.bases[1..].iter();
        let (nodes, read) = rest.fold((1, 1), |(nodes, read), basis| (nodes * basis.len(), read * basis.axis.order()));
        self.bases.len() > 1 && points * read > nodes
    }

    /// Fills `slice` with the table at `x` on its first axis.
    fn cut(self, x: f64, slice: &mut Vec<f64>) {
        /// The numbers that stay in the cache while the layers are added to them.
        const PIECE: usize = 1024;
        let nodes = self.bases[0].len();
        let size = self.values.len() / self.channels / nodes;
        let stencil: Stencil<MAX_ORDER> = self.bases[0].stencil(pulp::Scalar::new(), x);
        slice.resize(self.channels * size, 0.0);
        vectorized(
            #[inline(always)]
            || {
                for (out, channel) in slice.chunks_mut(size).zip(self.values.chunks(nodes * size)) {
                    for (piece, out) in out.chunks_mut(PIECE).enumerate() {
                        let layers = channel[stencil.first * size + piece * PIECE..].chunks(size);
                        out.fill(0.0);
                        for (layer, &weight) in layers.zip(&stencil.value[..stencil.order]) {
                            out.iter_mut().zip(layer).for_each(|(out, value)| *out = value.mul_add(weight, *out));
                        }
                    }
                }
            },
        );
    }

    fn read(self, query: Query) {
        let arch = pulp::Arch::new();
        match (self.bases.len(), self.bases.iter().all(|basis| basis.axis.order() <= 8)) {
            (1, true) => arch.dispatch(Reading::<1, 8>(self, query)),
            (2, true) => arch.dispatch(Reading::<2, 8>(self, query)),
            (3, true) => arch.dispatch(Reading::<3, 8>(self, query)),
            (_, true) => arch.dispatch(Reading::<4, 8>(self, query)),
            (1, false) => arch.dispatch(Reading::<1, MAX_ORDER>(self, query)),
            (2, false) => arch.dispatch(Reading::<2, MAX_ORDER>(self, query)),
            (3, false) => arch.dispatch(Reading::<3, MAX_ORDER>(self, query)),
            (_, false) => arch.dispatch(Reading::<4, MAX_ORDER>(self, query)),
        }
    }
}

/// A query of a table with `A` axes, of orders up to `W`.
struct Reading<'a, 'b, 'c, const A: usize, const W: usize>(Lookup<'a>, Query<'b, 'c>);

impl<const A: usize, const W: usize> WithSimd for Reading<'_, '_, '_, A, W> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        /// Stencils are made ahead for a few points, whose long chains of products then overlap.
        const AHEAD: usize = 8;
        let Self(Lookup { bases, channels, values }, Query { arguments, value, slopes, len }) = self;
        let strides: [usize; A] = from_fn(|a| bases[a + 1..].iter().map(Basis::len).product());
        let mut ahead = [[Stencil { first: 0, order: 0, value: [0.0; W], slope: [0.0; W] }; A]; AHEAD];
        for from in (0..len).step_by(AHEAD) {
            let ahead = &mut ahead[..AHEAD.min(len - from)];
            for a in (0..A).filter(|&a| from == 0 || arguments[a].len > 1) {
                for (point, stencils) in ahead.iter_mut().enumerate() {
                    stencils[a] = bases[a].stencil(simd, arguments[a].at(0, from + point));
                }
            }
            for (point, stencils) in ahead.iter().enumerate() {
                let corner: usize = (0..A).map(|a| stencils[a].first * strides[a]).sum();
                for channel in 0..channels {
                    let rows =
                        contract(simd, values, channel * strides[0] * bases[0].len() + corner, stencils, &strides);
                    let (last, at) = (&stencils[A - 1], channel * len + from + point);
                    if let Some(out) = value.get_mut(at) {
                        *out = dot(simd, &rows[0], &last.value);
                    }
                    for a in 0..A {
                        if let Some(out) = slopes[a].get_mut(at) {
                            *out = dot(simd, &rows[A - 1 - a], if a == A - 1 { &last.slope } else { &last.value });
                        }
                    }
                }
            }
        }
    }
}

/// Values along the last axis, and then their slopes along the other axes from the back.
type Rows<const W: usize> = [[f64; W]; MAX_AXES];

/// Interpolates along every axis but the last.
#[inline(always)]
fn contract<S: Simd, const A: usize, const W: usize>(
    simd: S,
    values: &[f64],
    corner: usize,
    stencils: &[Stencil<W>; A],
    strides: &[usize; A],
) -> Rows<W> {
    // Axis `depth` from the back, if there is one, over what `$inner` gives for each of its nodes.
    macro_rules! along {
        ($depth:literal, $from:expr, |$at:ident| $inner:expr) => {{
            let mut sums = [[0.0; W]; MAX_AXES];
            if A > $depth {
                let (stencil, stride) = (&stencils[A - 1 - $depth], strides[A - 1 - $depth]);
                for node in 0..stencil.order.min(W) {
                    let $at = $from + node * stride;
                    let rows: Rows<W> = $inner;
                    for k in 0..$depth {
                        sums[k] = mul_add(simd, &rows[k], stencil.value[node], &sums[k]);
                    }
                    sums[$depth] = mul_add(simd, &rows[0], stencil.slope[node], &sums[$depth]);
                }
            }
            sums
        }};
    }
    match A {
        1 => line(values, corner),
        2 => along!(1, corner, |a| line(values, a)),
        3 => along!(2, corner, |a| along!(1, a, |b| line(values, b))),
        _ => along!(3, corner, |a| along!(2, a, |b| along!(1, b, |c| line(values, c)))),
    }
}

#[inline(always)]
fn line<const W: usize>(values: &[f64], from: usize) -> Rows<W> {
    let mut rows = [[0.0; W]; MAX_AXES];
    rows[0] = window(values, from);
    rows
}
