//! The product JᵀJ, where most of a solve's time goes.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::solve::neural::network::{LANES, Row};

/// The parts of J held at once. An odd number keeps its columns off the same cache lines.
const PARTS_AT_ONCE: usize = 15;
const TILE: usize = 512;

/// The lower triangle of JᵀJ, where `part(i)` gives the first `width` columns of J for some points.
/// The tiles depend on the width alone, so the result does not depend on the number of threads.
pub fn gram_matrix(width: usize, parts: usize, part: impl Fn(usize) -> Vec<Row> + Sync) -> Mat<f64> {
    let (mut gram, mut block) = (Mat::zeros(width, width), Mat::zeros(PARTS_AT_ONCE.min(parts) * LANES, width));
    let tile = width.div_ceil(width.div_ceil(TILE).max(2)).next_multiple_of(8);
    for first in (0..parts).step_by(PARTS_AT_ONCE) {
        let mut block = block.as_mut().subrows_mut(0, PARTS_AT_ONCE.min(parts - first) * LANES);
        block.rb_mut().par_row_chunks_mut(LANES).enumerate().for_each(|(index, mut rows)| {
            rows.copy_from(MatRef::from_column_major_slice(part(first + index)[..width].as_flattened(), LANES, width));
        });
        let (block, mut tiles) = (block.as_ref(), Vec::new());
        split(gram.as_mut(), tile, &mut tiles);
        tiles.into_par_iter().with_max_len(1).for_each(|(row, column, target)| {
            let (left, right) = (block.subcols(row, target.nrows()), block.subcols(column, target.ncols()));
            let (full, lower) = (BlockStructure::Rectangular, BlockStructure::TriangularLower);
            matmul(
                target,
                if row == column { lower } else { full },
                Accum::Add,
                left.transpose(),
                full,
                right,
                full,
                1.0,
                Par::Seq,
            );
        });
    }
    gram
}

/// The tiles on and below the diagonal, each with its first row and column.
fn split<'a>(mut rest: MatMut<'a, f64>, tile: usize, tiles: &mut Vec<(usize, usize, MatMut<'a, f64>)>) {
    for column in (0..rest.ncols()).step_by(tile) {
        let (width, mut strip);
        width = tile.min(rest.ncols());
        (strip, rest) = rest.split_at_col_mut(width);
        strip = strip.split_at_row_mut(column).1;
        for row in (column..column + strip.nrows()).step_by(tile) {
            let (height, target);
            height = tile.min(strip.nrows());
            (target, strip) = strip.split_at_row_mut(height);
            tiles.push((row, column, target));
        }
    }
}
