//! The regions of a square grid above a level, by marching squares.

use std::collections::BTreeMap;

use super::axis::{extremes, quantiles};

/// A node of the grid, which may lie one step outside it.
type Corner = (i32, i32);

/// Round numbers that split the values into bands, narrower among the low ones. None for a constant.
pub fn levels(values: &[f64], bands: usize) -> Vec<f64> {
    let shares = (0..=bands).map(|band| (band as f64 / bands as f64).powf(1.25));
    let (cuts, (low, high)) = (quantiles(values.iter().copied(), shares), extremes(values.iter().copied()));
    let round = |three: &[f64]| {
        let unit = 10f64.powf((three[1] - three[0]).min(three[2] - three[1]).log10().floor());
        (three[1] / unit).round() * unit
    };
    let noise = 1e-9 * low.abs().max(high.abs());
    let mut levels: Vec<f64> =
        cuts.windows(3).map(round).filter(|level| low + noise < *level && *level < high - noise).collect();
    levels.dedup_by(|next, kept| *next <= *kept + noise);
    if levels.is_empty() && high - low > noise {
        levels.push(low.midpoint(high));
    }
    levels
}

/// The closed outlines of the region at or above `level`, in coordinates from 0 to 1. The first coordinate runs
/// fastest in `values`. What is not a number lies outside every region.
pub fn outlines(values: &[f64], level: f64) -> Vec<Vec<[f64; 2]>> {
    let size = values.len().isqrt() as i32;
    let value = |(i, j): Corner| {
        if (0..size).contains(&i) && (0..size).contains(&j) { values[(j * size + i) as usize] } else { f64::NAN }
    };
    // An edge that the outline crosses is named by its end inside the region, and then its end outside.
    let mut next: BTreeMap<[Corner; 2], [Corner; 2]> = BTreeMap::new();
    for (i, j) in (-1..size).flat_map(|j| (-1..size).map(move |i| (i, j))) {
        let corners = [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)];
        let inside = corners.map(|corner| value(corner) >= level);
        for leaving in (0..4).filter(|&side| inside[side] && !inside[(side + 1) % 4]) {
            let entering = (leaving + 1..).find(|side| inside[(side + 1) % 4]).unwrap_or(leaving);
            next.insert(
                [corners[leaving], corners[(leaving + 1) % 4]],
                [corners[(entering + 1) % 4], corners[entering % 4]],
            );
        }
    }
    let crossing = |[inner, outer]: [Corner; 2]| {
        let share = (value(inner) - level) / (value(inner) - value(outer));
        let share = if share.is_finite() { share } else { 0.0 };
        [(inner.0, outer.0), (inner.1, outer.1)]
            .map(|(from, to)| (f64::from(from) + share * f64::from(to - from)) / f64::from(size - 1))
    };
    let mut outlines = Vec::new();
    while let Some((&first, _)) = next.first_key_value() {
        let edges = std::iter::successors(next.remove(&first), |edge| next.remove(edge));
        let points: Vec<[f64; 2]> = edges.map(crossing).collect();
        outlines.push(without_straight_runs(&points));
    }
    outlines
}

/// Drops the points along the grid's border that lie between two others.
fn without_straight_runs(points: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let is_needed = |place: &usize| {
        let [before, here, after] = [points.len() - 1, 0, 1].map(|step| points[(place + step) % points.len()]);
        !(0..2).any(|axis| before[axis] == here[axis] && here[axis] == after[axis] && before != here && here != after)
    };
    (0..points.len()).filter(is_needed).map(|place| points[place]).collect()
}
